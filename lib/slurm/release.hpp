// Slurm's releases, and all that we must do differently from one to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "slurm/slurm_files.hpp"
#include "sys/clock.hpp"

namespace stagehand {

// A plugin loads in any update of the release that it was built for, and in no other release.
struct Release {
  int64_t year = 0;
  int64_t month = 0;

  static Release built_for();
  // From a SLURM_VERSION_NUMBER.
  static Release of_number(uint64_t number);
  // From such as "slurm-wlm 22.05.8".
  static std::optional<Release> in_text(std::string_view version);

  // "22.05".
  [[nodiscard]] std::string name() const;
  // How slurmctld wants a GRES spelled in a job's request.
  [[nodiscard]] std::string_view gres_prefix() const;

  // The column of squeue that shows a job to take whole nodes, and its value then.
  [[nodiscard]] std::pair<std::string, std::string> exclusive_column() const;

  auto operator<=>(const Release&) const = default;
};

// Whether every job in a partition gets whole nodes, by the words of "scontrol show partition".
bool gives_whole_nodes(const Strings& partition);

struct EpilogTimeout {
  std::string key;  // the one in slurm.conf that sets it
  Seconds time;
};

// When Slurm kills an epilog, and drains its node. Nothing if it waits for ever.
std::optional<EpilogTimeout> epilog_timeout(const SlurmSettings& settings);

// Whether the epilog is run inside the job, where Slurm calls no SPANK plugin for it.
bool skips_spank_epilog(const SlurmSettings& settings);

// The plugin that gives jobs a /tmp of their own.
enum class JobContainer : uint8_t { none, tmpfs, linux_namespace };
JobContainer job_container(const SlurmSettings& settings);

}  // namespace stagehand
