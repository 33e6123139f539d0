#include "slurm/slurm_files.hpp"

#include <config.h>
#include <glob.h>

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kDeepestInclude = 8;

// Slurm allows blanks around an "=".
Strings words_of(std::string_view line) {
  Strings words;
  for (auto& word : split(line, " \t")) {
    if (!words.empty() && (word.starts_with('=') || words.back().ends_with('='))) {
      words.back() += word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

void read_lines(const std::string& path, int depth, std::vector<Strings>& lines) {
  std::string logical;
  for (const auto& physical : split(read_file(path).value_or(""), "\n")) {
    const size_t start = logical.size();
    for (size_t i = 0; i < physical.size() && physical[i] != '#'; ++i) {
      if (physical.compare(i, 2, "\\#") == 0) ++i;
      logical += physical[i];
    }
    logical.resize(std::max(start, logical.find_last_not_of(" \t\r") + 1));
    // Slurm puts nothing between a line and the next.
    if (logical.ends_with('\\')) {
      logical.pop_back();
      continue;
    }
    Strings words = words_of(std::exchange(logical, ""));
    if (words.size() == 2 && lower(words[0]) == "include" && depth < kDeepestInclude) {
      if (const size_t at = words[1].find("%c"); at != std::string::npos) {
        for (const auto& earlier : lines) {
          if (const auto name = value_in(earlier, "ClusterName"); name && holds(words[1], "%c"))
            words[1].replace(at, 2, lower(*name));
        }
      }
      for (const auto& included : matching_files(join_path(parent_path(path), words[1]))) {
        read_lines(included, depth + 1, lines);
      }
    } else if (!words.empty()) {
      lines.push_back(std::move(words));
    }
  }
}

}  // namespace

std::string slurm_conf_path(const Environment& environment) {
  if (auto named = environment.get("SLURM_CONF"); !named.empty()) return named;
  for (const char* path : {SLURM_PREFIX "/etc/slurm.conf", "/etc/slurm/slurm.conf",
                           "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (is_regular_file(path)) return path;
  }
  return "/etc/slurm/slurm.conf";
}

std::string beside_slurm_conf(const Environment& environment, std::string_view name) {
  return join_path(parent_path(slurm_conf_path(environment)), name);
}

std::vector<Strings> read_slurm_file(const std::string& path) {
  std::vector<Strings> lines;
  read_lines(path, 0, lines);
  return lines;
}

std::optional<std::string> value_in(const Strings& words, std::string_view key) {
  const std::string prefix = lower(key) + "=";
  for (const auto& word : words) {
    if (lower(std::string_view(word).substr(0, prefix.size())) != prefix) continue;
    std::string value = word.substr(prefix.size());
    std::erase(value, '"');
    return value;
  }
  return std::nullopt;
}

Strings matching_files(const std::string& pattern) {
  glob_t found{};
  Strings paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

Strings SlurmSettings::all(std::string_view key) const {
  const auto found = values_.find(lower(key));
  return found == values_.end() ? Strings{} : found->second;
}

std::string SlurmSettings::get(std::string_view key) const {
  const Strings values = all(key);
  return values.empty() ? "" : values.back();
}

bool SlurmSettings::lists(std::string_view key, std::string_view item) const {
  return has(split(lower(get(key)), ",/"), lower(item));
}

SlurmSettings read_slurm_conf(const std::string& path) {
  SlurmSettings settings;
  for (const auto& words : read_slurm_file(path)) {
    for (const auto& word : words) {
      const std::string key = word.substr(0, word.find('='));
      if (auto value = value_in({word}, key)) settings.add(key, std::move(*value));
    }
  }
  return settings;
}

}  // namespace stagehand
