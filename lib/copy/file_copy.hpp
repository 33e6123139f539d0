// Copying one file or link, and giving the copy its name.
#pragma once

#include "copy/options.hpp"

namespace stagehand {

enum class Fsync : uint8_t { now, not_here };

Result<Fd> open_source(const Dir& from, const Entry& entry, Access access);

// What a copy must not allow while it waits to replace that file.
mode_t denied_beside(const Result<FileInfo>& occupant);

// A complete copy that still has its temporary name.
struct Aside {
  std::string temporary;
  FileInfo written;
  std::optional<FileInfo> occupant;
};

class FileCopier {
 public:
  FileCopier(const CopyOptions& options, Meter& meter) : options_(options), meter_(meter) {}

  // A hidden name that is the same on each try.
  [[nodiscard]] std::string temporary_name(std::string_view subject) const;

  // Makes `name`, which must be free (EEXIST). A failure leaves nothing there. `older` is the path
  // of a file that the copy may replace.
  Result<FileInfo> write(const Dir& from, const Folder& folder, Entry& entry, const Dir& to,
                         const std::string& name, Fsync sync, mode_t denied = 0,
                         const std::string& older = "") const;
  // Writes under a temporary name. If an equal file is there already, it only calls `done`.
  Result<std::optional<Aside>> set_aside(const Dir& from, const Folder& folder, Entry& entry,
                                         const Dir& to,
                                         const std::function<void(const Copied&)>& done) const;
  // Gives a complete file its name, or leaves that to on_clash. The temporary name is gone after.
  Result<> place(const Arrival& arrival, const std::function<void(const Copied&)>& done) const;

 private:
  Result<FileInfo> fill(const Fd& source, const Folder& folder, Entry& entry, Fd& copy, Fsync sync,
                        bool keeps_mode, mode_t denied) const;

  const CopyOptions& options_;
  Meter& meter_;
};

}  // namespace stagehand
