// A checkpoint whose writer crashed, or found the disk full, looks like any other. So the one that
// it replaces keeps a second name, in ORIGIN/previous-JOBID, until there is no reason for doubt.
#pragma once

#include "stage/context.hpp"
#include "stage/fact_set.hpp"
#include "sync/index.hpp"

namespace stagehand {

class Previous {
 public:
  Previous(const Context& context, const FactSet& events) : context_(context), events_(events) {}

  // Before `next`, a version in scratch, is sent. It fails only where that one is in doubt already.
  [[nodiscard]] Result<> keep(std::string_view name, const FileInfo& next, bool is_last) const;
  // When the job has ended. Gives a note for each that stays.
  [[nodiscard]] Strings settle(const Index& index) const;

 private:
  [[nodiscard]] std::string path_for(std::string_view name) const;
  [[nodiscard]] std::string_view doubt(std::string_view name, const FileInfo& version,
                                       const FileInfo& before) const;
  void drop(std::string_view name) const;

  const Context& context_;
  const FactSet& events_;
};

}  // namespace stagehand
