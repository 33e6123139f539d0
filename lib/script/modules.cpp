#include "script/modules.hpp"

#include <algorithm>

#include "script/commands.hpp"
#include "script/expansion.hpp"
#include "sys/fd.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr const char* kLoaded = "LOADEDMODULES";

std::string family_of(std::string_view name) { return lower(name.substr(0, name.find('/'))); }

// The value of `"text"`, `root` or `pathJoin(root, "bin")`.
std::string lua_value(std::string_view expression, const Environment& locals) {
  expression = trim(expression);
  if (expression.starts_with("pathJoin(")) expression.remove_prefix(expression.find('('));
  Strings parts;
  for (const auto& piece : split(expression, "(),")) {
    const std::string_view part = trim(piece);
    const bool is_text = part.size() > 1 && part[0] == '"' && part.find('"', 1) == part.size() - 1;
    parts.push_back(is_text ? std::string(part.substr(1, part.size() - 2))
                            : locals.find(part).value_or(kUntold));
  }
  return join(parts, "/");
}

// A line of either language as a verb, a name and a value.
Strings statement_of(std::string_view line, const Environment& locals) {
  const size_t equals = line.find('=');
  if (line.starts_with("local ") && equals != std::string_view::npos) {
    return {"set", std::string(trim(line.substr(5, equals - 5))),
            lua_value(line.substr(equals + 1), locals)};
  }
  const size_t end = line.find_first_of("( \t");
  const size_t comma = line.find(',');
  if (end == std::string_view::npos) return {};
  if (line[end] != '(') return expand_words(split(line, " \t"), locals);
  if (comma == std::string_view::npos || comma < end) return {};
  return {std::string(line.substr(0, end)), lua_value(line.substr(end, comma - end), locals),
          lua_value(line.substr(comma + 1), locals)};
}

// Which entries a module added is not known, so none can be trusted once it has gone.
void unload(const std::string& family, Environment& variables) {
  Strings loaded = split(variables.get(kLoaded), ":");
  const auto goes = [&](const auto& name) { return family.empty() || family_of(name) == family; };
  if (std::erase_if(loaded, goes) == 0) return;
  variables.set(kLoaded, join(loaded, ":"));
  variables.set("PATH", kUntold);
  for (const char* list : {"LD_LIBRARY_PATH", "PYTHONPATH", "EBPYTHONPREFIXES"})
    variables.unset(list);
}

std::optional<std::string> module_file(const std::string& name, const Environment& variables) {
  for (const auto& directory : split(variables.get("MODULEPATH"), ":")) {
    for (const char* suffix : {".lua", ""}) {
      if (auto contents = read_file(join_path(directory, name + suffix))) return *contents;
    }
  }
  return std::nullopt;
}

void load(const std::string& name, Environment& variables) {
  if (has(split(variables.get(kLoaded), ":"), name)) return;
  const std::string family = family_of(name);
  unload(is_told(family) ? family : "", variables);
  variables.set(kLoaded, variables.get(kLoaded) + ":" + name);
  if (!is_told(family) || holds_any(family, {"python", "torch", "tensorflow", "jax"})) {
    variables.unset("CONDA_PREFIX");
    variables.unset("VIRTUAL_ENV");
  }
  if (const auto contents = module_file(name, variables)) {
    apply_module_file(*contents, variables);
  } else if (!has({"cuda", "cudnn", "nccl", "gcc", "openmpi"}, family)) {
    prepend(variables, "PATH", kUntold);
  }
}

}  // namespace

void apply_module_file(std::string_view contents, Environment& variables) {
  Environment locals;
  for (const auto& line : split(plain_script(contents), "\n")) {
    const Strings statement = statement_of(trim(line), locals);
    if (statement.size() != 3) continue;
    // An indented line is in a branch.
    const std::string value = line[0] == ' ' || line[0] == '\t' ? kUntold : statement[2];
    if (statement[0] == "set") locals.set(statement[1], value);
    if (statement[0] == "setenv") variables.set(statement[1], value);
    if (has({"prepend_path", "prepend-path"}, statement[0]))
      prepend(variables, statement[1], value);
  }
}

void apply_module_command(const Strings& words, Environment& variables) {
  Strings names(words.begin() + 1, words.end());
  std::erase_if(names, [](const auto& word) { return word.starts_with("--") || word.size() == 1; });
  std::erase(names, "-q");
  if (!std::ranges::all_of(words, is_told)) load(kUntold, variables);
  if (names.empty()) return;
  const std::string verb = names[0];
  if (has({"purge", "reset", "restore"}, verb)) return unload("", variables);
  if (has({"list", "avail", "av", "show", "spider", "help", "whatis", "save"}, verb)) return;
  const bool unloads = has({"unload", "rm", "del"}, verb);
  const bool swaps = has({"swap", "switch"}, verb);
  if (unloads || swaps || has({"load", "add", "try-load", "use"}, verb)) {
    names.erase(names.begin());
  } else if (words[0] != "ml") {
    return;
  }
  for (const auto& name : names) {
    if (verb == "use") {
      prepend(variables, "MODULEPATH", full_path(name, variables));
    } else if (unloads || name.starts_with('-') || (swaps && &name != &names.back())) {
      unload(family_of(name.substr(name.starts_with('-') ? 1 : 0)), variables);
    } else {
      load(name, variables);
    }
  }
}

}  // namespace stagehand
