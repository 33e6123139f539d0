#include "sys/environment.hpp"

#include <unistd.h>

#include <array>

namespace stagehand {

Environment::Environment(const char* const* assignments) {
  for (; assignments != nullptr && *assignments != nullptr; ++assignments) assign(*assignments);
}

Environment::Environment(const Strings& assignments) {
  for (const auto& assignment : assignments) assign(assignment);
}

Environment Environment::of_process() { return Environment(environ); }

void Environment::assign(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) return;
  variables_.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
}

std::optional<std::string> Environment::find(std::string_view name) const {
  const auto found = variables_.find(name);
  if (found == variables_.end()) return std::nullopt;
  return found->second;
}

Strings Environment::assignments() const {
  Strings all;
  for (const auto& [name, value] : variables_) all.push_back(join({name, value}, "="));
  return all;
}

Strings Environment::names() const {
  Strings all;
  for (const auto& variable : variables_) all.push_back(variable.first);
  return all;
}

std::string node_name(const Environment& environment) {
  if (auto name = environment.get("SLURMD_NODENAME"); !name.empty()) return name;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name = host.data();
  return std::string(name.substr(0, name.find('.')));
}

}  // namespace stagehand
