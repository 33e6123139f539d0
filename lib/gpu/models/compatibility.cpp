#include "gpu/models/compatibility.hpp"

#include <algorithm>

#include "gpu/models/toolkits.hpp"

namespace stagehand {
namespace {

bool is_amd(Arch arch) { return arch.kind == Arch::Kind::amd; }

// CUDA 13 renamed sm_101 to sm_110.
int number_of(Arch arch) { return arch.number == 101 ? 110 : arch.number; }

bool is_tegra(int number) {
  return number == 32 || number == 53 || number == 62 || number == 72 || number == 87 ||
         number == 110;
}

bool is_from_the_future(Arch arch) { return !is_amd(arch) && arch.number > newest_known_arch(); }

}  // namespace

bool runs_on(Arch code, Arch chip) {
  if (is_amd(code) != is_amd(chip)) return false;
  if (is_amd(code)) return code.number == chip.number;
  const int built = number_of(code);
  const int actual = number_of(chip);
  if (built == actual) return true;
  if (built > actual || code.suffix == 'a') return false;
  if (code.kind == Arch::Kind::ptx && code.suffix == 0) return true;
  return built / 10 == actual / 10 && !is_tegra(built) && !is_tegra(actual);
}

Verdict judge(std::span<const Arch> code, std::optional<Arch> chip) {
  if (code.empty() || !chip) return Verdict::unknown;
  bool by_jit = false;
  for (const Arch arch : code) {
    if (!runs_on(arch, *chip)) continue;
    if (arch.kind != Arch::Kind::ptx) return Verdict::ok;
    by_jit = true;
  }
  if (is_from_the_future(*chip) || std::ranges::any_of(code, is_from_the_future)) {
    return Verdict::unknown;
  }
  return by_jit ? Verdict::jit : Verdict::mismatch;
}

Misfit misfit_of(std::span<const Arch> code, Arch chip) {
  bool older_code = false;
  bool newer_code = false;
  for (const Arch arch : code) {
    if (is_amd(arch) != is_amd(chip)) continue;
    (number_of(arch) < number_of(chip) ? older_code : newer_code) = true;
  }
  if (!older_code && !newer_code) return Misfit::other_vendor;
  // AMD's numbers do not follow age.
  if (is_amd(chip) || (older_code && newer_code)) return Misfit::other_chip;
  return older_code ? Misfit::gpu_too_new : Misfit::gpu_too_old;
}

}  // namespace stagehand
