// Objects in S3, through rclone.
//
// Inside, s3://BUCKET/KEY is the path /s3:/BUCKET/KEY, so that routes, globs, listings and the
// manifest treat an object as they do a file.
#pragma once

#include "config/config.hpp"
#include "copy/copy.hpp"
#include "stage/workspace.hpp"
#include "sys/process.hpp"

namespace stagehand {

inline constexpr std::string_view kObjectRoot = "/s3:/";

inline bool is_object(std::string_view path) { return path.starts_with(kObjectRoot); }
// As the user knows it.
std::string shown_path(std::string_view path);
// The inside form of a pattern, if it is one of S3's.
std::string as_object_pattern(const std::string& pattern);
// What an object that a result replaces is renamed with.
inline std::string replaced_suffix(const Context& context) { return ".replaced-" + context.job; }

class ObjectStore {
 public:
  ObjectStore(const Environment& job, const Config& config);

  // The object of that name, and all below it. Their routes have no destination yet.
  [[nodiscard]] Result<std::vector<Route>> list(const std::string& prefix) const;
  // With a suffix, a different object that is there already is kept under its name plus that.
  [[nodiscard]] Result<> copy_one(const std::string& from, const std::string& to,
                                  const std::string& suffix) const;
  // As copy_listing, for folders that have one end in S3.
  [[nodiscard]] CopyReport copy(const std::vector<Folder>& folders, const CopyOptions& options,
                                const std::function<std::string(const Folder&)>& suffix,
                                Meter& meter) const;
  // `read` gets a pipe that carries the object.
  Result<> stream(const std::string& path, const std::function<Result<>(int pipe)>& read) const;

 private:
  [[nodiscard]] Result<std::string> rclone(const Strings& arguments, std::string input = "",
                                           int output = -1) const;
  // `how` is one of rclone's commands that copy, with its options.
  [[nodiscard]] Result<> carry(const Strings& how, const std::string& from, const std::string& to,
                               const std::string& suffix, std::string input) const;

  Environment environment_;
  uint64_t bandwidth_;
};

}  // namespace stagehand
