// stagehand doctor: checks the settings and the installation against the running cluster.
#include <algorithm>

#include "cli/command.hpp"
#include "cli/doctor/examination.hpp"
#include "cli/json.hpp"
#include "cli/this_node.hpp"
#include "sys/dir.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

using Weight = Diagnosis::Weight;

constexpr auto kLongestCheck = 20s;

struct Check {
  std::string name;
  std::function<void(const Site&, Report&)> run;
};

// In a process of its own, since a file server that hangs is one of the things to find.
Report run_apart(const Check& check, const Site& site) {
  const auto answer =
      run_forked(
          [&]() -> Result<std::string> {
            Report report;
            check.run(site, report);
            Fields fields;
            for (const auto& [weight, message, fix] : report.all()) {
              fields.add(weight == Weight::finding ? "finding" : "note", message).add("fix", fix);
            }
            return fields.encode();
          },
          kLongestCheck)
          .and_then([](const std::string& encoded) {
            return Fields::decode(encoded, "a check's answer");
          });
  Report report;
  if (!answer) {
    report.finding("the check did not finish: " + answer.error().message,
                   "see whether a file system that the settings name has hung");
    return report;
  }
  const auto& fields = answer->in_order();
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const Weight weight = fields[i].first == "note" ? Weight::note : Weight::finding;
    report.add({weight, fields[i].second, fields[i + 1].second});
  }
  return report;
}

Site examine(const Result<Config>& config, const Result<Cluster>& cluster, const Call& call) {
  Site site{Environment::of_process(), config.value_or(Config{}), {}, std::nullopt, false, {}};
  site.config.path = join_path(working_directory().value_or(""), call.config_path());
  if (cluster) site.slurm = ask_controller_settings().value_or(SlurmSettings{});
  if (site.slurm.empty()) site.slurm = read_slurm_conf(slurm_conf_path(site.environment));
  if (cluster) site.cluster = *cluster;
  site.is_controller = is_controller(site.slurm);
  site.nodes_here = cluster ? nodes_served_here(*cluster, site.slurm) : names_of_this_node();
  return site;
}

void print(const std::string& check, const Diagnosis& diagnosis) {
  const bool is_finding = diagnosis.weight == Weight::finding;
  print_line(text("{:8} {}: {}", is_finding ? "PROBLEM" : "note", check, diagnosis.message));
  print_line(text("{:8} {}{}", "", is_finding ? "fix: " : "", diagnosis.fix));
}

Result<int> doctor(const Call& call) {
  if (call.has("plugstack")) setenv("STAGEHAND_PLUGSTACK", call.get("plugstack").c_str(), 1);
  const Result<Config> config = call.config();
  Result<Cluster> cluster;
  const std::vector<Check> checks{
      {"config",
       [&](const Site& /*site*/, Report& report) {
         if (!config)
           report.finding(
               config.error().message,
               "correct that file; until then, the other checks use the default settings");
       }},
      {"slurm",
       [&](const Site& /*site*/, Report& report) {
         if (!cluster)
           report.finding("the cluster cannot be asked, so only this host's files were checked: " +
                              cluster.error().message,
                          "start slurmctld, or set $SLURM_CONF");
       }},
      {"plugin", check_plugin},
      {"scratch", check_scratch},
      {"mounts", check_mounts},
      {"epilog", check_epilog},
      {"shared", check_shared},
      {"slots", check_slots},
      {"policy", check_policy},
      {"gpus", check_gpus}};
  Strings names;
  for (const auto& check : checks) names.push_back(check.name);
  const Strings skipped = split(lower(join(call.all("skip"), ",")), ", ");
  for (const auto& name : skipped) {
    if (!has(names, name))
      return wrong_call(text("--skip: {} is not one of {}", excerpt(name), join(names, ", ")));
  }

  cluster = ask_cluster();
  const Site site = examine(config, cluster, call);
  Json json{{"findings", Json::array()}, {"notes", Json::array()}};
  for (const auto& check : checks) {
    if (has(skipped, check.name)) continue;
    const Report report = run_apart(check, site);
    for (const auto& diagnosis : report.all()) {
      json[diagnosis.weight == Weight::finding ? "findings" : "notes"].push_back(
          {{"kind", check.name}, {"message", diagnosis.message}, {"fix", diagnosis.fix}});
      if (!call.has("json")) print(check.name, diagnosis);
    }
  }
  const size_t found = json["findings"].size();
  if (call.has("json")) {
    print_json(json);
  } else {
    print_line(found == 0 ? "No problem was found."
                          : text("Found {}.", count_of(found, "problem")));
  }
  return found == 0 ? kSuccess : kFailure;
}

}  // namespace

Subcommand doctor_command() {
  return {"doctor",
          "Check the settings and the installation against the running cluster",
          "  stagehand doctor\n"
          "  stagehand --config new.yaml doctor --skip policy\n"
          "  srun --nodelist=gpu07 stagehand doctor",
          {{Parameter::Kind::value, "skip", "Leave out these checks, such as policy", "CHECK,..."},
           {Parameter::Kind::value, "plugstack",
            "Check the plugin's line in this file, before it is live", "FILE"},
           json_flag()},
          doctor};
}

}  // namespace stagehand::cli
