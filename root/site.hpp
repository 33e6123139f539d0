// The settings that root works by.
#pragma once

#include "config/config.hpp"
#include "store/requests.hpp"

namespace stagehand::root {

struct Site {
  std::string program;  // the one that runs errands
  std::string config_text;
  Config config;
  bool is_guessed = false;  // the settings are the defaults, for want of the site's
  bool is_own = false;      // it is one user's "stagehand run"
  uint64_t limit = 0;       // for the scratch of the job at hand

  static Result<Site> load(const Programs& programs, const std::string& config_path);
  static Result<Site> to_open(const JobOnNode& job);
  // A file that was broken while the job ran must not cost its results, nor pass unnoticed.
  static Site to_close(const JobOnNode& job);

  // Leaves a copy in the job's index, for to_close.
  [[nodiscard]] Result<> keep_for(const JobOnNode& job) const;
};

// A line in syslog.
void report(uint32_t job, std::string_view node, std::string_view problem);

}  // namespace stagehand::root
