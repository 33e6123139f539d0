// Where inputs come from and results go: a file system, or S3. An address picks its source in
// source_at, and no other code tells them apart.
#pragma once

#include "copy/copy.hpp"
#include "plan/glob.hpp"
#include "stage/s3/object_store.hpp"
#include "sys/environment.hpp"

namespace stagehand {

// How a job reaches a source.
struct Reach {
  const Environment& environment;
  uint64_t bandwidth = 0;
};

// Something that a pattern matched, or that lies below a match.
struct Listed {
  std::string match;
  std::string address;
  std::string below{};              // the way from the match to it
  std::optional<FileInfo> known{};  // if it is in no file system
};

// What the name of a different file gets, where on_clash has no say. Empty to replace it.
using SuffixFor = std::function<std::string(const Folder&)>;

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // `pattern` is the glob as plain text, and may be relative to `base`.
  [[nodiscard]] virtual Result<std::vector<Listed>> list(const Glob& glob,
                                                         const std::string& pattern,
                                                         const std::string& base,
                                                         const Reach& reach) const = 0;
  // None, if the directory is absent.
  [[nodiscard]] virtual Result<Strings> names_in(const std::string& address,
                                                 const Reach& reach) const = 0;
  // `read` gets a descriptor that carries one file.
  virtual Result<> fetch(const std::string& address, const std::function<Result<>(int)>& read,
                         const Reach& reach) const = 0;
  // As copy_listing, for folders that have one end here and the other on the node.
  virtual CopyReport carry(Listing& listing, const CopyOptions& options, const SuffixFor& suffix,
                           Meter& meter, const Reach& reach) const = 0;

  // Whether system calls reach it, so that a file can be examined, or written and then renamed.
  [[nodiscard]] virtual bool is_mounted() const = 0;
  // Whether the address can only be a directory.
  [[nodiscard]] virtual bool is_top(std::string_view address) const = 0;
  // Copies those of a job's variables that it needs.
  virtual void keep_variables(const Environment& job, Environment& into) const = 0;
};

const Source& source_at(std::string_view address);

}  // namespace stagehand
