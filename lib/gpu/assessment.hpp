// Whether software runs on a GPU, and if not, why.
#pragma once

#include "gpu/models/compatibility.hpp"
#include "gpu/software/software.hpp"

namespace stagehand {

struct Finding {
  enum class Kind : uint8_t {
    wrong_gpu,
    jit_only,
    old_driver,
    cpu_only,
    gpu_hidden,
    wrong_mode,
    old_cuda,  // too old to have built for what --gpu-arch declares
  };
  Kind kind;
  Build build;
  int needed_cuda = 0;  // of an old driver: the release that it would have to know
  Certainty certainty = Certainty::certain;
  Evidence evidence = Evidence::program;

  [[nodiscard]] bool is_fatal() const;
};

struct Assessment {
  Verdict verdict = Verdict::unknown;
  std::vector<Finding> findings{};  // one for each cause
};

struct GpuTarget {
  Arch chip;
  int driver_cuda = 0;  // the newest release that the driver knows; 0 if unknown
};

// The strongest evidence that tells anything about this GPU decides.
Assessment assess(const Software& software, const GpuTarget& target,
                  const std::vector<Arch>& declared = {});

// Those of the strongest evidence.
std::vector<Build> leading_builds(const Software& software);

// A value for --gpu-arch: the code that runs with no JIT, or else the PTX.
Result<std::vector<Arch>> required_archs(const Software& software);

}  // namespace stagehand
