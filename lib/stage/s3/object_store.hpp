// Objects in S3, through rclone.
#pragma once

#include <map>

#include "copy/copy.hpp"
#include "sys/process.hpp"

namespace stagehand {

// The address of s3://BUCKET/KEY is /s3:/BUCKET/KEY, which globs and the index take as a path.
inline constexpr std::string_view kObjectRoot = "/s3:/";

inline bool is_object(std::string_view address) { return address.starts_with(kObjectRoot); }
// As the user knows it.
std::string shown_path(std::string_view address);
// The address of a pattern that a user typed.
std::string address_of(const std::string& pattern);

class ObjectStore {
 public:
  ObjectStore(const Environment& job, uint64_t bandwidth);

  // The object of that name, and all below it. Their routes have no destination yet.
  [[nodiscard]] Result<std::vector<Route>> list(const std::string& prefix) const;
  // The names of the objects directly below a prefix.
  [[nodiscard]] Result<Strings> names_in(const std::string& prefix) const;
  // As copy_listing, for folders that have one end in S3.
  [[nodiscard]] CopyReport copy(const std::deque<Folder>& folders, const CopyOptions& options,
                                const std::function<std::string(const Folder&)>& suffix,
                                Meter& meter) const;
  // `read` gets a pipe that carries the object.
  Result<> stream(const std::string& path, const std::function<Result<>(int pipe)>& read) const;

 private:
  using Sizes = std::map<std::string, uint64_t>;
  [[nodiscard]] Result<Sizes> sizes_below(const std::string& prefix, Strings options,
                                          std::string input) const;
  [[nodiscard]] Result<std::string> rclone(const Strings& arguments, std::string input = "",
                                           int output = -1) const;
  // With a suffix, a different object that is there already is kept under its name plus that.
  [[nodiscard]] Result<> copy_one(const std::string& from, const std::string& to,
                                  const std::string& suffix) const;
  // `how` is one of rclone's commands that copy, with its options.
  [[nodiscard]] Result<> carry(const Strings& how, const std::string& from, const std::string& to,
                               const std::string& suffix, std::string input) const;

  Environment environment_;
  uint64_t bandwidth_;
};

}  // namespace stagehand
