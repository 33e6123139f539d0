// What to tell a user whose software does not suit a GPU.
#pragma once

#include "config/gpu_models.hpp"
#include "gpu/compatibility.hpp"

namespace stagehand {

// One piece of evidence of what a job's software is built for.
struct Build {
  std::string source;  // "--gpu-arch", or a file
  std::vector<Arch> code;
};

// For the verdicts jit and mismatch. `better_types` are the cluster's GRES types that do run it.
std::string describe_finding(const Build& build, std::string_view gpu_name, Arch chip,
                             const Strings& better_types);

}  // namespace stagehand
