#include "cli/plan/gpus.hpp"

#include <algorithm>

#include "gpu/finding.hpp"
#include "gpu/node/cluster.hpp"
#include "gpu/software/survey.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "plan/script.hpp"
#include "slurm/hostlist.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

struct GpuRequest {
  Strings types;  // an empty one is any type
  Strings partitions;
  Strings nodes;
  std::string constraint;
};

GpuRequest gpu_request(const Strings& words) {
  const auto last = [&](const char* name, char letter = 0) {
    return option_value(words, name, letter).value_or("");
  };
  GpuRequest request{{},
                     split(last("partition", 'p'), ","),
                     expand_hostlist(last("nodelist", 'w')),
                     last("constraint", 'C')};
  std::string list = last("gres");
  for (const auto& counts :
       {last("gpus", 'G'), last("gpus-per-node"), last("gpus-per-socket"), last("gpus-per-task")}) {
    for (const auto& count : split(counts, ",")) list += ",gpu:" + count;
  }
  for (const auto& gres : parse_gres(list)) {
    if (gres.name == "gpu" && gres.count > 0) add_once(request.types, gres.type);
  }
  if (request.types.size() > 1) std::erase(request.types, "");
  return request;
}

// Brackets and counts are about sets of nodes, so they rule out no single one.
bool meets(const Strings& features, const std::string& constraint) {
  if (constraint.empty() || constraint.find_first_of("[(*") != std::string::npos) return true;
  const auto is_there = [&](const std::string& feature) { return has(features, feature); };
  const Strings named = split(constraint, "&,|");
  return constraint.find('|') == std::string::npos ? std::ranges::all_of(named, is_there)
                                                   : std::ranges::any_of(named, is_there);
}

std::vector<GpuModel> gpus_for(const GpuRequest& request, const Cluster& cluster,
                               const GpuSettings& settings) {
  const auto is_asked = [&](const std::string& name) { return has(request.partitions, name); };
  std::vector<GpuModel> models;
  for (const auto& [name, node] : cluster.nodes) {
    if ((!request.partitions.empty() && std::ranges::none_of(node.partitions, is_asked)) ||
        (!request.nodes.empty() && !has(request.nodes, name)) ||
        !meets(node.features, request.constraint)) {
      continue;
    }
    for (const auto& gres : node.gres) {
      if (gres.name != "gpu" || !(has(request.types, "") || has(request.types, gres.type)))
        continue;
      const GpuModel model = gpu_model_of(node, gres, settings);
      if (std::ranges::count(models, model) == 0) models.push_back(model);
    }
  }
  return models;
}

// With no cluster to ask, the names in the request are all that there is.
std::vector<GpuModel> gpus_named(const GpuRequest& request, const GpuSettings& settings) {
  const bool has_choice = request.constraint.find('|') != std::string::npos;
  const Strings features = has_choice ? Strings{} : split(request.constraint, "&,");
  std::vector<GpuModel> models;
  for (const auto& type : request.types) models.push_back(model_of_node(type, features, settings));
  return models;
}

// Whether the job can get each of the models, or some may be out of its reach.
enum class Reach : uint8_t { all, some };

void judge_gpus(const std::vector<GpuModel>& models, const Software& software, const Plan& plan,
                Reach reach, Remarks& remarks) {
  std::vector<Remark> mismatches;
  size_t unfit = 0;
  for (const auto& model : models) {
    const auto chip = model.arch();
    if (!chip) continue;
    Assessment assessment = assess({}, {*chip}, plan.gpu_archs);
    if (assessment.verdict != Verdict::mismatch) {
      assessment = assess(software, {*chip}, plan.gpu_archs);
    }
    const bool is_unfit = assessment.verdict == Verdict::mismatch;
    unfit += is_unfit ? 1 : 0;
    const std::string gpu = text("a GPU that the job may get, {} ({}),", model.name, chip->name());
    for (const auto& finding : assessment.findings) {
      (is_unfit ? mismatches : remarks.notes)
          .push_back({"gpu", describe_finding(finding, {gpu, {*chip}, plan.gpu_archs})});
    }
  }
  const bool none_fits = unfit == models.size();
  // The policy keeps such a job off the GPUs that do not fit.
  const bool is_steered = !plan.gpu_archs.empty() || plan.gpu_auto;
  if (!none_fits && is_steered) return;
  auto& list = none_fits || reach == Reach::all ? remarks.findings : remarks.notes;
  list.insert(list.end(), mismatches.begin(), mismatches.end());
}

Software software_of(const Submission& submission, const Plan& plan,
                     const Environment& environment) {
  const std::string typed = plan.gpu_auto.value_or("");
  const std::string named = unescape_pattern(fill_placeholders(typed, environment).value_or(typed));
  const std::string origin = submission.origin();
  const auto survey = [&] {
    if (!named.empty()) return survey_path(join_path(origin, named), environment, origin);
    if (submission.script.empty()) return survey_command({}, environment, origin);
    return survey_path(join_path(submission.directory, submission.script), environment, origin);
  };
  return within_limit(survey, 60s).value_or(Software{});
}

}  // namespace

void check_planned_gpus(const Submission& submission, const Plan& plan, const GpuSettings& settings,
                        const Environment& environment, Remarks& remarks) {
  const GpuRequest request = gpu_request(submission.words);
  if (request.types.empty()) {
    if (!plan.gpu_archs.empty() || plan.gpu_auto || plan.gpu_memory > 0) {
      remarks.notes.push_back(
          {"no-gpu", "--gpu-arch and --gpu-mem do not ask for a GPU; --gres=gpu:1 does"});
    }
    return;
  }
  const bool is_off = plan.gpu_check.value_or(settings.check) == GpuCheck::off;
  const Software software = is_off ? Software{} : software_of(submission, plan, environment);
  if (software.uses.empty() && plan.gpu_archs.empty()) return;
  const auto cluster = ask_cluster();
  if (!cluster) {
    remarks.notes.push_back(
        {"no-cluster", "GPUs are judged by their names alone, since " + cluster.error().message});
    judge_gpus(gpus_named(request, settings), software, plan, Reach::all, remarks);
    return;
  }
  const std::vector<GpuModel> models = gpus_for(request, *cluster, settings);
  if (models.empty()) {
    remarks.findings.push_back(
        {"gpu", "no node has the GPU type, partition and features asked for; see stagehand gpus"});
  }
  const bool is_whole = !request.partitions.empty() || cluster->partitions.size() == 1;
  judge_gpus(models, software, plan, is_whole ? Reach::all : Reach::some, remarks);
}

}  // namespace stagehand::cli
