// What to tell a user whose software does not suit a GPU.
#pragma once

#include "gpu/assessment.hpp"

namespace stagehand {

struct Circumstances {
  std::string gpu;  // the start of a sentence: "this job's GPU, A100 (sm_80),"
  GpuTarget target;
  std::vector<Arch> declared{};
  Strings better_types{};  // the cluster's GRES types that do run the software
};

std::string describe_finding(const Finding& finding, const Circumstances& circumstances);

// Such as "built for sm_70, compute_70 with CUDA 10.2".
std::string describe_build(const Build& build);

}  // namespace stagehand
