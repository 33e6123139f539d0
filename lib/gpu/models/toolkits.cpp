#include "gpu/models/toolkits.hpp"

#include <iterator>

#include "sys/strings.hpp"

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

struct Toolkit {
  int cuda;
  int isa;
  int driver;
};

// 12.7 was a driver with no toolkit.
constexpr Toolkit kReleases[] = {
    {8000, 50, 367},  {9000, 60, 384},  {9010, 61, 390},  {9020, 62, 396},  {10000, 63, 410},
    {10010, 64, 418}, {10020, 65, 440}, {11000, 70, 450}, {11010, 71, 455}, {11020, 72, 460},
    {11030, 73, 465}, {11040, 74, 470}, {11050, 75, 495}, {11060, 76, 510}, {11070, 77, 515},
    {11080, 78, 520}, {12000, 80, 525}, {12010, 81, 530}, {12020, 82, 535}, {12030, 83, 545},
    {12040, 84, 550}, {12050, 85, 555}, {12060, 85, 560}, {12070, 86, 565}, {12080, 87, 570},
    {12090, 88, 575}, {13000, 90, 580}, {13010, 91, 590}, {13020, 92, 595}, {13030, 93, 610},
    {13040, 94, 615},
};

constexpr int kMajor = 1000;
constexpr int kMinor = 10;
constexpr int kFirstWithMinorCompatibility = 11000;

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

std::vector<Arch> targets_of(int cuda) {
  std::vector<Arch> targets;
  if (driver_for(cuda) == 0) return targets;
  for (const auto& [arch, first, last] : kSupport) {
    if (cuda >= parse_cuda(first) && (last.empty() || cuda <= parse_cuda(last))) {
      targets.push_back({.number = arch});
    }
  }
  return targets;
}

int parse_cuda(std::string_view version) {
  const Strings parts = split(version.substr(0, version.find_first_not_of("0123456789.")), ".");
  if (parts.empty()) return 0;
  const int64_t major = to_integer(parts[0]).value_or(0);
  const int64_t minor = parts.size() > 1 ? to_integer(parts[1]).value_or(0) : 0;
  return major > 99 || minor > 99 ? 0 : static_cast<int>(major * kMajor + minor * kMinor);
}

std::string cuda_name(int cuda) { return text("{}.{}", cuda / kMajor, cuda % kMajor / kMinor); }

int cuda_of_isa(int isa) {
  for (const auto& release : kReleases) {
    if (release.isa == isa) return release.cuda;
  }
  return 0;
}

int cuda_of_driver(std::string_view version) {
  const int64_t series = to_integer(version.substr(0, version.find('.'))).value_or(0);
  int cuda = 0;
  for (const auto& release : kReleases) {
    if (release.driver <= series) cuda = release.cuda;
  }
  return cuda;
}

int oldest_compatible(int cuda) {
  return cuda < kFirstWithMinorCompatibility ? cuda : cuda - cuda % kMajor;
}

int driver_for(int cuda) {
  for (const auto& release : kReleases) {
    if (release.cuda == cuda) return release.driver;
  }
  return 0;
}

}  // namespace stagehand
