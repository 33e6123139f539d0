#include "gpu/software/software.hpp"

#include <set>

namespace stagehand {

std::vector<Arch> Build::code() const {
  std::set<Arch> all;
  for (const auto& some : kernels) all.insert(some.code.begin(), some.code.end());
  return {all.begin(), all.end()};
}

std::string list_archs(const std::vector<Arch>& code, std::string_view separator) {
  Strings names;
  for (const auto& arch : code) names.push_back(arch.name());
  return join(names, separator);
}

}  // namespace stagehand
