#include "cli/plan/request.hpp"

#include <algorithm>

#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "plan/script.hpp"
#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand::cli {
namespace {

Strings our_names() {
  Strings names;
  for (const auto& option : options()) names.push_back(text("--{}", option.name));
  return names;
}

bool looks_like_ours(const std::string& name) {
  return name.starts_with("--stage") ||
         (name.starts_with("--gpu-") && !std::string_view("--gpu-bind").starts_with(name) &&
          !std::string_view("--gpu-freq").starts_with(name));
}

}  // namespace

Strings spell_out(Strings words) {
  Strings known = our_names();
  known.insert(known.end(), {"--array", "--chdir", "--constraint", "--export", "--job-name",
                             "--nodelist", "--partition"});
  for (auto& word : words) {
    const std::string name = word.substr(0, word.find('='));
    const auto continues = [&](const std::string& full) { return full.starts_with(name); };
    if (name.size() > 4 && name.starts_with("--") && std::ranges::count_if(known, continues) == 1) {
      word.replace(0, name.size(), *std::ranges::find_if(known, continues));
    }
  }
  return words;
}

Result<> apply_directives(Plan& plan, const Strings& words) {
  const Strings ours = our_names();
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    if (!looks_like_ours(name)) continue;
    const auto found = std::ranges::find(ours, name);
    if (found == ours.end()) {
      return fail("unknown option {}; the nearest is {}", excerpt(name), nearest(name, ours));
    }
    const Option& option = options()[found - ours.begin()];
    std::string value;
    if (name != words[i]) {
      value = words[i].substr(name.size() + 1);
    } else if (!option.value_optional) {
      if (++i == words.size()) return fail("{} needs a value", name);
      value = words[i];
    }
    if (i + 1 < words.size() && !words[i + 1].starts_with('-') &&
        !has({"hetjob", "packjob"}, lower(words[i + 1])) && !value.ends_with(',')) {
      return fail("sbatch refuses {} after {}; {}", excerpt(words[i + 1]), name,
                  value.empty()
                      ? "join them with ="
                      : "separate entries with commas alone, and quote a name with a space");
    }
    TRY(apply_option(plan, option.name, value));
  }
  return {};
}

Strings sbatch_defaults(const Environment& environment) {
  Strings words;
  for (const char* name : {"ARRAY_INX", "CONSTRAINT", "EXPORT", "GPUS", "GPUS_PER_NODE",
                           "GPUS_PER_TASK", "GRES", "JOB_NAME", "PARTITION"}) {
    const std::string value = environment.get(text("SBATCH_{}", name));
    std::string option = lower(name) == "array_inx" ? "array" : lower(name);
    std::ranges::replace(option, '_', '-');
    if (!value.empty()) words.push_back(text("--{}={}", option, value));
  }
  return words;
}

std::string Submission::origin() const {
  return normal_path(join_path(directory, option_value(words, "chdir", 'D').value_or("")));
}

std::string Submission::first_task() const {
  const std::string array = option_value(words, "array", 'a').value_or("");
  const auto index = to_integer(array.substr(0, array.find_first_not_of("0123456789")));
  return index ? std::to_string(*index) : "";
}

Strings Submission::logs(const Environment& environment) const {
  const std::string output =
      option_value(words, "output", 'o')
          .value_or(first_task().empty() ? "slurm-%j.out" : "slurm-%A_%a.out");
  Strings paths{output, option_value(words, "error", 'e').value_or(output)};
  for (auto& path : paths)
    path = resolved_path(
        join_path(origin(), unescape_pattern(fill_placeholders(path, environment).value_or(path))));
  return paths;
}

Environment Submission::job_environment(Environment inherited) const {
  for (const auto& item : split(option_value(words, "export").value_or(""), ",")) {
    const size_t equals = item.find('=');
    if (equals != std::string::npos) inherited.set(item.substr(0, equals), item.substr(equals + 1));
  }
  // The caller may itself be in an array task.
  inherited.unset("SLURM_ARRAY_TASK_ID");
  inherited.unset("SLURM_ARRAY_JOB_ID");
  inherited.set("SLURM_ARRAY_TASK_COUNT",
                holds_any(option_value(words, "array", 'a').value_or(""), {"-", ","}) ? "2" : "1");
  if (!first_task().empty()) {
    inherited.set("SLURM_ARRAY_TASK_ID", first_task());
    inherited.set("SLURM_ARRAY_JOB_ID", "JOBID");
  }
  const std::string unnamed(script.empty() ? "wrap" : base_name(script));
  inherited.set("SLURM_JOB_NAME", option_value(words, "job-name", 'J').value_or(unnamed));
  inherited.set("SLURM_JOB_ID", "JOBID");
  inherited.set("SLURM_JOBID", "JOBID");
  inherited.set("SLURMD_NODENAME", "NODE");
  inherited.set("SLURM_SUBMIT_DIR", directory);
  inherited.set("STAGE_ORIGIN", origin());
  inherited.set("STAGE_DIR", kSomeScratch);
  return inherited;
}

}  // namespace stagehand::cli
