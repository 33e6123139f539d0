// A set of environment variables, as a value.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sys/strings.hpp"

namespace stagehand {

class Environment {
 public:
  Environment() = default;
  explicit Environment(const char* const* assignments);
  explicit Environment(const Strings& assignments);
  static Environment of_process();

  [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
  // Empty if it is unset.
  [[nodiscard]] std::string get(std::string_view name) const { return find(name).value_or(""); }
  void set(const std::string& name, std::string value) { variables_[name] = std::move(value); }
  void unset(const std::string& name) { variables_.erase(name); }
  // NAME=VALUE for each.
  [[nodiscard]] Strings assignments() const;
  [[nodiscard]] Strings names() const;

 private:
  void assign(std::string_view assignment);
  std::map<std::string, std::string, std::less<>> variables_;
};

// $SLURMD_NODENAME, else the host's short name.
std::string node_name(const Environment& environment);

}  // namespace stagehand
