// What differs between Slurm's releases, for the one that this is built for.
#pragma once

#include <slurm/slurm_version.h>

#include <string_view>

namespace stagehand {

// How slurmctld wants a GRES spelled in a job's request.
inline constexpr std::string_view kGresPrefix =
    SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(23, 11, 0) ? "gres:" : "gres/";

}  // namespace stagehand
