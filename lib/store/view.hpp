// What a task sees in place of its real directories. This is all that is mounted with root's help:
// the caller has the user's ids, and of root's capabilities only the one that mounts.
#pragma once

#include <span>

#include "sys/fd.hpp"
#include "sys/record.hpp"

namespace stagehand {

struct Cover {
  std::string path;  // a real path
  std::string copy;  // empty for an overlay, which the user has made
  Strings shown{};   // names in it that lead to the real files

  static void members(auto& self, auto each) {
    each("path", self.path);
    each("copy", self.copy);
    each("shown", self.shown);
  }
};

inline std::string to_field(const Cover& cover) { return encode_record(cover); }

inline Result<> from_field(const std::string& field, Cover& cover) {
  cover = TRY(decode_record<Cover>(field, "a mount"));
  return {};
}

inline constexpr size_t kMostShown = 1000;
inline constexpr size_t kMostCovers = 32;

// Fails unless the user owns the directory, and could replace it or all that is in it anyway.
Result<> check_coverable(const std::string& path);
// Whether this process can mount at all.
Result<> check_mounting();

// Gives the process a mount namespace of its own, with the covers in it. There is an overlay for
// each cover that has no copy.
Result<> enter_view(std::span<const Cover> covers, std::span<const Fd> overlays);

}  // namespace stagehand
