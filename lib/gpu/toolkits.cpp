#include "gpu/toolkits.hpp"

#include <iterator>

namespace stagehand {
namespace {

struct Support {
  int arch;
  std::string_view first;   // empty if it is older than CUDA 8
  std::string_view last{};  // empty if it is still supported
};

constexpr Support kSupport[] = {
    {30, "", "10.2"},    {35, "", "11.8"},    {37, "", "11.8"},    {50, "", "12.9"},
    {52, "", "12.9"},    {53, "", "12.9"},    {60, "8.0", "12.9"}, {61, "8.0", "12.9"},
    {62, "8.0", "12.9"}, {70, "9.0", "12.9"}, {72, "9.1", "12.9"}, {75, "10.0"},
    {80, "11.0"},        {86, "11.1"},        {87, "11.4"},        {88, "13.0"},
    {89, "11.8"},        {90, "11.8"},        {100, "12.8"},       {101, "12.8", "12.9"},
    {103, "12.9"},       {107, "13.4"},       {110, "13.0"},       {120, "12.8"},
    {121, "12.9"},
};

}  // namespace

int newest_known_arch() { return std::rbegin(kSupport)->arch; }

std::string toolkits_for(Arch chip) {
  for (const auto& [arch, first, last] : kSupport) {
    if (chip.kind == Arch::Kind::amd || arch != chip.number) continue;
    if (first.empty()) return text("CUDA {} or earlier", last);
    return last.empty() ? text("CUDA {} or later", first) : text("CUDA {} to {}", first, last);
  }
  return "";
}

}  // namespace stagehand
