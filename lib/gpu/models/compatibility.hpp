// Which device code runs on which GPU.
#pragma once

#include <optional>
#include <span>

#include "config/arch.hpp"

namespace stagehand {

enum class Verdict : uint8_t {
  ok,
  jit,  // only after the driver has compiled its PTX
  mismatch,
  unknown,
};

enum class Misfit : uint8_t { gpu_too_old, gpu_too_new, other_vendor, other_chip };

bool runs_on(Arch code, Arch chip);
// `code` holds alternatives, as one fatbin does: one that runs is enough.
Verdict judge(std::span<const Arch> code, std::optional<Arch> chip);
// Why the verdict is a mismatch.
Misfit misfit_of(std::span<const Arch> code, Arch chip);

}  // namespace stagehand
