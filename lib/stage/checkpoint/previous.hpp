// A checkpoint whose writer crashed, or found the disk full, looks like any other. So the one that
// it replaces keeps a second name, in ORIGIN/previous-JOBID, until there is no reason for doubt.
#pragma once

#include "stage/ledger.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

class Previous {
 public:
  Previous(const Context& context, Manifest& manifest) : context_(context), manifest_(manifest) {}

  // Before `next`, a version in scratch, is sent. It fails only where that one is in doubt already.
  [[nodiscard]] Result<> keep(std::string_view name, const FileInfo& next, bool is_last) const;
  // When the job has ended. Gives a note for each that stays.
  [[nodiscard]] Strings settle(const Placements& placements) const;

 private:
  [[nodiscard]] std::string path_for(std::string_view name) const;
  [[nodiscard]] std::string_view doubt(std::string_view name, const FileInfo& version,
                                       const FileInfo& before) const;
  void drop(std::string_view name) const;

  const Context& context_;
  Manifest& manifest_;
};

}  // namespace stagehand
