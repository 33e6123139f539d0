#include "config/config.hpp"

#include "config/missing_units.hpp"
#include "config/yaml.hpp"
#include "sys/fd.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr size_t kLongestFile = kMebibyte;

constexpr std::pair<std::string_view, char> kVariables[] = {{"USER", 'u'},
                                                            {"SLURM_JOB_USER", 'u'},
                                                            {"SLURM_JOB_ID", 'j'},
                                                            {"SLURM_JOBID", 'j'},
                                                            {"SLURMD_NODENAME", 'n'}};

// An absolute path whose only % fields are the given ones.
Result<std::string> parse_path(std::string_view given, std::string_view fields) {
  std::string typed(given);
  for (const auto& [name, field] : kVariables) {
    for (const std::string& spelling : {text("${{{}}}", name), text("${}", name)}) {
      const size_t at = typed.find(spelling);
      if (at != std::string::npos && holds(fields, {&field, 1}))
        typed.replace(at, spelling.size(), {'%', field});
    }
  }
  if (holds(typed, "$")) {
    return fail("{} has a variable that is not filled in here; {}", excerpt(given),
                holds(fields, "u")
                    ? "write %u for the user, and %j for the job"
                    : "name one directory for all users, since each job gets a private one in it");
  }
  if (!typed.starts_with('/')) return fail("{} is not an absolute path", excerpt(typed));
  for (size_t at = typed.find('%'); at != std::string::npos; at = typed.find('%', at + 1)) {
    at = fields == "n" ? at + 1 : typed.find_first_not_of("0123456789", at + 1);
    if (at >= typed.size() || fields.find(typed[at]) == std::string::npos) {
      return fail("{} has a % field that is not known here; see stagehand.yaml(5)", excerpt(typed));
    }
  }
  return tidy_path(typed);
}

Result<std::string> parse_node_path(std::string_view typed) { return parse_path(typed, "n"); }
Result<std::string> parse_shared_path(std::string_view typed) { return parse_path(typed, ""); }
Result<std::string> parse_job_path(std::string_view typed) { return parse_path(typed, "jAaxuNn%"); }

Result<Share> parse_share(std::string_view typed) {
  typed = trim(typed);
  if (!typed.ends_with('%')) return Share{.bytes = TRY(parse_size(typed))};
  const auto percent = to_integer(trim(typed.substr(0, typed.size() - 1)));
  if (!percent || *percent < 0 || *percent > 100) {
    return fail("{} is not a whole percentage from 0% to 100%", excerpt(typed));
  }
  return Share{.percent = static_cast<int>(*percent)};
}

Result<Seconds> parse_limit(std::string_view typed) {
  const Seconds limit = TRY(parse_time(typed));
  if (limit == 0s) return fail("it must be longer than 0");
  return limit;
}

// People count this one in days or months, where Slurm would read minutes.
Result<Seconds> parse_keeping(std::string_view typed) {
  const std::string word = lower(trim(typed));
  if (const std::string number = word.substr(0, word.size() - (word.ends_with('m') ? 1 : 0));
      to_integer(trim(number)))
    return fail("{0} would mean minutes; write {1}d for days, or {1}min", excerpt(typed),
                trim(number));
  // A node may have stored an ambiguous time, and must delete nothing for it.
  return has_two_clock_parts(word) && parse_limit(typed) ? kForever : parse_limit(typed);
}

Result<> read_keep_held(const YamlNode& node, std::optional<Seconds>& keep) {
  if (has({"never", "forever", "unlimited", "infinite"}, lower(trim(node.value)))) {
    keep = kForever;
  } else if (!node.says_none()) {
    keep = TRY(node.parsed(parse_keeping));
  }
  return {};
}

Result<uint64_t> parse_rate(std::string_view typed) {
  typed = trim(typed);
  if (holds_any(typed, {"b/s", "bps", "bit"}))
    return fail("{} looks like bits; give bytes a second, such as 500MB/s", excerpt(typed));
  return parse_size(lower(typed).ends_with("/s") ? typed.substr(0, typed.size() - 2) : typed);
}

// For a key that can be switched off, which its empty value stands for.
template <class Field, class T>
YamlNode::Reader into_or_none(Field& field, Result<T> (*parse)(std::string_view)) {
  return [&field, parse](const YamlNode& node) -> Result<> {
    field = Field{};
    return node.says_none() ? Result<>{} : into(field, parse)(node);
  };
}

Result<> read_roots(const YamlNode& node, Strings& roots) {
  roots.clear();
  for (const auto& typed : TRY(node.strings())) {
    if (has({"$tmpdir", "${tmpdir}"}, lower(tidy_path(typed)))) {
      roots.emplace_back(kTmpdirRoot);
    } else if (auto root = parse_node_path(typed)) {
      roots.push_back(*root);
    } else {
      return node.error(root.error().message);
    }
  }
  if (roots.empty()) return node.error("at least one root is needed");
  return {};
}

Result<> read_scratch(const YamlNode& section, ScratchSettings& scratch, PolicySettings& policy) {
  auto keys = scratch_policy_keys(policy);
  keys.insert(keys.begin(),
              {
                  {"roots", [&](const YamlNode& node) { return read_roots(node, scratch.roots); }},
                  {"always", into(scratch.always, parse_switch)},
                  {"limit", into(scratch.limit, parse_switch)},
                  {"state_dir", into(scratch.state_dir, parse_node_path)},
                  {"keep_held",
                   [&](const YamlNode& node) { return read_keep_held(node, scratch.keep_held); }},
                  {"rescue_dir", into_or_none(scratch.rescue_dir, parse_job_path)},
              });
  return section.read_keys(keys);
}

// A number, or the word that stands for 0.
YamlNode::Reader into_count(int& field, const char* zero, int least, int most) {
  return [=, &field](const YamlNode& node) -> Result<> {
    field = lower(node.value) == zero || (least == 0 && node.says_none())
                ? 0
                : static_cast<int>(TRY(node.integer(least, most)));
    return {};
  };
}

YamlNode::Reader into_shared_roots(Strings& roots) {
  return [&roots](const YamlNode& node) -> Result<> {
    for (const auto& typed : node.says_none() ? Strings{} : TRY(node.strings())) {
      const auto root = parse_shared_path(typed);
      if (!root) return node.error(root.error().message);
      if (holds_any(*root, {"*", ",", " /", ":/"}) || normal_path(*root) != *root)
        return node.error(text("{} is not one plain path; write a list, such as [/datasets, /apps]",
                               excerpt(typed)));
      roots.push_back(*root);
    }
    return {};
  };
}

Result<> read_stage(const YamlNode& section, StageSettings& stage) {
  return section.read_keys({
      {"max_files", into_count(stage.max_files, "0", 1, 100'000'000)},
      {"max_size", into(stage.max_size, parse_size)},
      {"shared", into_shared_roots(stage.shared)},
      {"sealed", into_shared_roots(stage.sealed)},
  });
}

Result<> read_receipt(const YamlNode& section, ReceiptSettings& receipt) {
  return section.read_keys({
      {"plain_jobs", into(receipt.plain_jobs, parse_switch)},
      {"advise_after", into(receipt.advise_after, parse_time)},
      {"idle_gpus", into_or_none(receipt.idle_gpus, parse_limit)},
  });
}

Result<> read_transfer(const YamlNode& section, TransferSettings& transfer) {
  return section.read_keys({
      {"threads", into_count(transfer.threads, "auto", 1, 1024)},
      {"slots", into_count(transfer.slots, "off", 0, 10'000)},
      {"slots_dir", into_or_none(transfer.slots_dir, parse_shared_path)},
      {"slot_wait", into(transfer.slot_wait, parse_limit)},
      {"large", into(transfer.large, parse_size)},
      {"bandwidth", into_or_none(transfer.bandwidth, parse_rate)},
      // It has no effect, but the settings that nodes have stored may have it.
      {"gather", [](const YamlNode& /*any*/) { return Result<>{}; }},
      {"chain_wait", into(transfer.chain_wait, parse_limit)},
      {"epilog_limit", into(transfer.epilog_limit, parse_limit)},
  });
}

Result<Config> config_in(const YamlNode& top, const std::string& path) {
  Config config;
  config.path = path;
  TRY(top.read_keys({
      {"scratch",
       [&](const YamlNode& node) { return read_scratch(node, config.scratch, config.policy); }},
      {"transfer", [&](const YamlNode& node) { return read_transfer(node, config.transfer); }},
      {"stage", [&](const YamlNode& node) { return read_stage(node, config.stage); }},
      {"cache",
       [&](const YamlNode& node) {
         return node.read_keys({{"max_size", into(config.cache_size, parse_share)}});
       }},
      {"gpu", [&](const YamlNode& node) { return read_gpu_settings(node, config.gpu); }},
      {"receipt", [&](const YamlNode& node) { return read_receipt(node, config.receipt); }},
      {"policy", [&](const YamlNode& node) { return read_policy_settings(node, config.policy); }},
  }));
  return config;
}

}  // namespace

Result<Config> parse_config(std::string_view contents, const std::string& path) {
  return config_in(TRY(parse_yaml(contents, path)), path);
}

Result<Config> parse_typed_config(std::string_view contents, const std::string& path) {
  const YamlNode top = TRY(parse_yaml(contents, path));
  Config config = TRY(config_in(top, path));
  TRY(check_units(top));
  return config;
}

Result<std::string> read_config(const std::string& path) {
  return TRY(if_present(read_file(path, kLongestFile))).value_or("");
}

Result<Config> load_config(const std::string& path) {
  return parse_typed_config(TRY(read_config(path)), path);
}

std::string for_node(std::string_view path, std::string_view node) {
  std::string filled(path);
  for (size_t at = 0; (at = filled.find("%n", at)) != std::string::npos; at += node.size()) {
    filled.replace(at, 2, node);
  }
  return filled;
}

}  // namespace stagehand
