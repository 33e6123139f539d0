#include "config/arch.hpp"

#include <charconv>

#include "sys/strings.hpp"

namespace stagehand {
namespace {

// From LLVM's AMDGPUUsage.
constexpr std::pair<std::string_view, std::string_view> kGenericTargets[] = {
    {"gfx9-generic", "900 902 904 906 909 90c"},
    {"gfx9-4-generic", "940 941 942 950"},
    {"gfx10-1-generic", "1010 1011 1012 1013"},
    {"gfx10-3-generic", "1030 1031 1032 1033 1034 1035 1036"},
    {"gfx11-generic", "1100 1101 1102 1103 1150 1151 1152 1153"},
    {"gfx12-generic", "1200 1201"},
};

bool take_prefix(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  if (rest.starts_with('_') || rest.starts_with('-')) rest.remove_prefix(1);
  return true;
}

std::optional<Arch> parse_amd(std::string_view digits) {
  digits = digits.substr(0, digits.find(':'));  // gfx90a:xnack-
  Arch arch{.kind = Arch::Kind::amd};
  const char* end = digits.data() + digits.size();
  if (digits.size() < 3 || digits.size() > 4) return std::nullopt;
  if (std::from_chars(digits.data(), end, arch.number, 16).ptr != end) return std::nullopt;
  return arch.number >= 0x600 ? std::optional(arch) : std::nullopt;
}

std::optional<Arch> parse_nvidia(std::string_view rest) {
  Arch arch;
  if (take_prefix(rest, "compute")) {
    arch.kind = Arch::Kind::ptx;
  } else {
    take_prefix(rest, "sm");
  }
  if (rest.ends_with('a') || rest.ends_with('f')) {
    arch.suffix = rest.back();
    rest.remove_suffix(1);
  }
  std::string digits(rest);
  if (digits.size() >= 3 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  const int64_t number = to_integer(digits).value_or(0);
  if (number < 20 || number > 299 || digits[0] == '0') return std::nullopt;
  if (arch.suffix != 0 && number < (arch.suffix == 'a' ? 90 : 100)) return std::nullopt;
  arch.number = static_cast<int>(number);
  return arch;
}

}  // namespace

std::string Arch::name() const {
  if (kind == Kind::amd) return text("gfx{:x}", number);
  return text("{}_{}{}", kind == Kind::ptx ? "compute" : "sm", number,
              std::string_view(&suffix, suffix == 0 ? 0 : 1));
}

Result<std::vector<Arch>> parse_arch(std::string_view typed) {
  const std::string lowered = lower(trim(typed));
  std::string_view rest = lowered;
  for (const auto& [name, chips] : kGenericTargets) {
    if (rest.substr(0, rest.find(':')) != name) continue;
    std::vector<Arch> all;
    for (const auto& chip : split(chips, " ")) all.push_back(parse_amd(chip).value_or(Arch{}));
    return all;
  }
  const bool with_ptx = rest.ends_with("+ptx");
  if (with_ptx) rest.remove_suffix(4);
  const auto arch = take_prefix(rest, "gfx") ? parse_amd(rest) : parse_nvidia(rest);
  if (!arch || (with_ptx && arch->kind != Arch::Kind::cubin)) {
    return fail("{} is not a GPU architecture, such as sm_80, 8.0+PTX or gfx90a", excerpt(typed));
  }
  std::vector<Arch> all{*arch};
  if (with_ptx) all.push_back({Arch::Kind::ptx, arch->number, arch->suffix});
  return all;
}

}  // namespace stagehand
