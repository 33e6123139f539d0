// The target that a symbolic link needs in order to mean the same after it is copied.
#pragma once

#include <map>

#include "copy/listing.hpp"

namespace stagehand {

class Relinker {
 public:
  explicit Relinker(const std::vector<Route>& routes);

  // A relative link that leaves what is staged is made to point at the real file.
  [[nodiscard]] std::string inward(const Folder& folder, const std::string& target) const;
  // A link into scratch is made to point at where that file returns.
  // `stage_dir` is what the job called `scratch`.
  [[nodiscard]] std::string outward(const Folder& folder, const std::string& target,
                                    const std::string& stage_dir, const Route& scratch) const;
  // Where a route takes a path, if one does.
  [[nodiscard]] std::optional<std::string> copy_of(const std::string& path) const;

 private:
  std::map<std::string, std::string, std::less<>> destinations_;
};

}  // namespace stagehand
