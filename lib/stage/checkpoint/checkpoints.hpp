// Which files in scratch are checkpoints.
#pragma once

#include <functional>

#include "stage/selection.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

class Checkpoints {
 public:
  static Result<Checkpoints> of(const Workspace& workspace);

  [[nodiscard]] bool empty() const { return globs_.empty(); }
  // `name` is relative to scratch. All that is in a matching directory counts.
  [[nodiscard]] bool cover(std::string_view name) const;
  // Whether a pattern with no wildcard names it.
  [[nodiscard]] bool spell_out(std::string_view name) const;
  // Whether there may be any at some depth below this directory.
  [[nodiscard]] bool may_lie_below(std::string_view name) const;

  // Walks from a directory down, to each regular file that is one. `entering` is told of each
  // directory before it is read.
  void for_each(const std::string& below,
                const std::function<void(const std::string& name, const FileInfo&)>& visit,
                const std::function<void(const std::string& name)>& entering = {}) const;

 private:
  std::string scratch_;
  std::vector<Glob> globs_;
};

// The patterns as specs with these flags.
std::vector<Spec> checkpoint_specs(const Plan& plan, const Strings& flags = {});

}  // namespace stagehand
