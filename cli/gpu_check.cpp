// stagehand gpu-check: what software is built for, and which GPUs run it.
#include <algorithm>
#include <set>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "gpu/finding.hpp"
#include "gpu/models/gpu_models.hpp"
#include "gpu/node/cluster.hpp"
#include "gpu/software/survey.hpp"
#include "sys/dir.hpp"
#include "sys/messages.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

// Nobody's turn is being wasted, so a slow file server gets longer than in a job.
constexpr Milliseconds kPatience = 60s;

struct Row {
  std::string name;
  std::optional<Arch> chip;
  Strings partitions{};
  Verdict verdict = Verdict::unknown;
  Strings findings{};

  [[nodiscard]] std::string arch() const { return chip ? chip->name() : "unknown"; }
};

std::string name_of(Verdict verdict) {
  if (verdict == Verdict::ok) return "ok";
  return verdict == Verdict::jit ? "jit" : verdict == Verdict::mismatch ? "mismatch" : "unknown";
}

Result<Row> named_gpu(const std::string& typed, const GpuSettings& settings) {
  const GpuModel model = model_of_feature(typed, settings);
  if (!parse_arch(typed) && model.arch()) return Row{model.name, model.arch()};
  const std::vector<Arch> archs = TRY(parse_arch_or_model(typed));
  const Arch chip{archs[0].kind == Arch::Kind::amd ? Arch::Kind::amd : Arch::Kind::cubin,
                  archs[0].number};
  return Row{chip.name(), chip};
}

std::vector<Row> gpus_of(const Cluster& cluster, const GpuSettings& settings) {
  std::map<std::pair<std::optional<Arch>, std::string>, Strings> partitions;
  for (const auto& [name, node] : cluster.nodes) {
    for (const auto& gres : node.gres) {
      if (gres.name != "gpu") continue;
      const GpuModel model = gpu_model_of(node, gres, settings);
      Strings& list = partitions[{model.arch(), model.name.empty() ? "untyped" : model.name}];
      for (const auto& partition : node.partitions) add_once(list, partition);
    }
  }
  std::vector<Row> rows;
  rows.reserve(partitions.size());
  for (const auto& [gpu, list] : partitions) rows.push_back({gpu.second, gpu.first, list});
  return rows;
}

std::vector<Row> common_gpus(const GpuSettings& settings) {
  std::vector<Row> rows;
  for (const char* type :
       {"p100", "v100", "t4", "a100", "a40", "l40s", "h100", "b200", "rtx5090"}) {
    const GpuModel model = model_of_type(type, settings);
    rows.push_back({model.name, model.arch()});
  }
  return rows;
}

std::vector<Row> cluster_gpus(const GpuSettings& settings) {
  const auto cluster = ask_cluster();
  std::vector<Row> rows = cluster ? gpus_of(*cluster, settings) : std::vector<Row>{};
  if (!rows.empty()) return rows;
  say(text("showing common GPUs, since {}",
           cluster ? "the cluster has none"
                   : "the cluster's GPUs are not known: " + cluster.error().message));
  return common_gpus(settings);
}

void judge_row(Row& row, const Software& software) {
  if (!row.chip) return;
  const Assessment assessment = assess(software, {*row.chip});
  row.verdict = assessment.verdict;
  const std::string gpu = row.name == row.arch() ? text("an {} GPU", row.name)
                                                 : text("the {} ({})", row.name, row.arch());
  for (const auto& finding : assessment.findings) {
    row.findings.push_back(describe_finding(finding, {gpu, {*row.chip}}));
  }
}

// A mismatch only if no GPU might do.
Verdict best_of(const std::vector<Row>& rows) {
  for (const Verdict verdict : {Verdict::ok, Verdict::jit, Verdict::unknown}) {
    if (std::ranges::find(rows, verdict, &Row::verdict) != rows.end()) return verdict;
  }
  return Verdict::mismatch;
}

void add_code(Json& report, const std::set<Arch>& code) {
  for (const char* list : {"cubin", "ptx", "amd"}) report[list] = Json::array();
  for (const Arch arch : code) {
    const bool is_amd = arch.kind == Arch::Kind::amd;
    report[is_amd ? "amd" : arch.kind == Arch::Kind::ptx ? "ptx" : "cubin"].push_back(arch.name());
  }
}

Json as_json(const std::vector<Build>& builds, const std::vector<Row>& rows) {
  std::set<Arch> all;
  Json files = Json::array();
  for (const auto& build : builds) {
    const std::vector<Arch> code = build.code();
    all.insert(code.begin(), code.end());
    files.push_back({{"source", build.source}, {"description", describe_build(build)}});
    add_code(files.back(), {code.begin(), code.end()});
  }
  Json report{{"verdict", name_of(best_of(rows))}};
  add_code(report, all);
  report["software"] = files;
  for (const auto& row : rows) {
    report["gpus"].push_back({{"name", row.name},
                              {"arch", row.chip ? Json(row.arch()) : Json()},
                              {"partitions", row.partitions},
                              {"verdict", name_of(row.verdict)},
                              {"findings", row.findings}});
  }
  return report;
}

void print_table(const std::vector<Build>& builds, const std::vector<Row>& rows) {
  if (builds.empty()) print_line("No GPU code was found.");
  for (const auto& build : builds) print_line(text("{}: {}", build.source, describe_build(build)));
  size_t width = 3;
  for (const auto& row : rows) width = std::max(width, row.name.size());
  const auto print_row = [&](const Strings& cells) {
    print_line(trim(text("{:{}}  {:7}  {:8}  {}", cells[0], width, cells[1], cells[2], cells[3])));
  };
  print_line("");
  print_row({"GPU", "ARCH", "VERDICT", rows[0].partitions.empty() ? "" : "PARTITIONS"});
  for (const auto& row : rows) {
    print_row({row.name, row.arch(), name_of(row.verdict), join(row.partitions, ",")});
  }
  // In a longer table the findings would say the same thing many times.
  if (rows.size() > 1 && best_of(rows) == Verdict::ok) return;
  for (const auto& finding : rows.back().findings) {
    print_line("");
    print_line(finding);
  }
}

Result<Software> find_software(const Call& call) {
  const Environment variables = Environment::of_process();
  const std::string here = TRY(working_directory());
  const Strings words = call.all("PATH");
  return within_limit(
      [&] {
        return call.has("PATH") ? survey_path(call.all("PATH")[0], variables, here,
                                              {words.begin() + 1, words.end()})
                                : survey_command({}, variables, here);
      },
      kPatience);
}

Result<> check_path(const std::string& path) {
  const bool is_command = path.find('/') == std::string::npos &&
                          find_program(path, Environment::of_process().get("PATH"));
  if (!is_command) TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  return {};
}

Result<int> print_archs(const Call& call) {
  if (call.has("gpu") || call.has("json")) return wrong_call("--archs takes no other option");
  if (call.has("PATH")) TRY(check_path(call.all("PATH")[0]));
  print_line(list_archs(TRY(required_archs(TRY(find_software(call)))), ","));
  return kSuccess;
}

Result<int> gpu_check(const Call& call) {
  if (call.has("archs")) return print_archs(call);
  // Exit 1 would read as a mismatch.
  if (const auto found = call.has("PATH") ? check_path(call.all("PATH")[0]) : Result<>{}; !found) {
    return wrong_call(found.error().message);
  }
  const GpuSettings settings = TRY(call.config()).gpu;
  std::vector<Row> rows;
  if (call.has("gpu")) {
    const auto row = named_gpu(call.get("gpu"), settings);
    if (!row) return wrong_call("--gpu: " + row.error().message);
    rows.push_back(*row);
  } else {
    rows = cluster_gpus(settings);
  }
  const Software software = TRY(find_software(call));
  for (auto& row : rows) judge_row(row, software);
  if (call.has("json")) {
    print_json(as_json(leading_builds(software), rows));
  } else {
    print_table(leading_builds(software), rows);
  }
  return best_of(rows) == Verdict::mismatch ? kFailure : kSuccess;
}

}  // namespace

Subcommand gpu_check_command() {
  using Kind = Parameter::Kind;
  return {"gpu-check",
          "Say what software is built for, and which of the cluster's GPUs run it",
          "  stagehand gpu-check\n"
          "  stagehand gpu-check --gpu a100 ~/envs/torch\n"
          "  stagehand gpu-check --json job.sh",
          {{Kind::operands, "PATH",
            "A program, library, venv, conda environment, image or job script (default: what is "
            "active)"},

           {Kind::value, "gpu", "Check only this GPU architecture or model", "ARCH"},
           {Kind::flag, "archs", "Print only a value for --gpu-arch"},
           json_flag()},
          gpu_check};
}

}  // namespace stagehand::cli
