// Finding and reading Slurm's own configuration files.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sys/environment.hpp"

namespace stagehand {

// $SLURM_CONF, else the first of the usual places that exists.
std::string slurm_conf_path(const Environment& environment);
std::string beside_slurm_conf(const Environment& environment, std::string_view name);

// The lines of a file in Slurm's format, as words: comments dropped, continuations joined,
// includes followed. Empty if the file cannot be read.
std::vector<Strings> read_slurm_file(const std::string& path);
// The VALUE of a word KEY=VALUE, whatever the key's letter case.
std::optional<std::string> value_in(const Strings& words, std::string_view key);

// The files that a pattern in such a file names.
Strings matching_files(const std::string& pattern);

// The parameters of slurm.conf, by their keys in any letter case.
class SlurmSettings {
 public:
  void add(std::string_view key, std::string value) {
    values_[lower(key)].push_back(std::move(value));
  }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] Strings all(std::string_view key) const;
  // The last value, or empty.
  [[nodiscard]] std::string get(std::string_view key) const;
  // Whether a list of flags or plugins has this one. "job_submit/lua" is "lua" too.
  [[nodiscard]] bool lists(std::string_view key, std::string_view item) const;

 private:
  std::map<std::string, Strings> values_;
};

SlurmSettings read_slurm_conf(const std::string& path);

}  // namespace stagehand
