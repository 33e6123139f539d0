// What a copy will move, found before anything is written.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "sys/dir.hpp"

namespace stagehand {

// Our unfinished files and locks start with this.
inline constexpr std::string_view kTemporaryPrefix = ".stagehand-tmp-";

// Whether a name is one of those. Only a scratch is listed with them, since we make none there.
bool is_our_temporary(std::string_view name);

// A file or a tree, and the path that its copy will have. Both are absolute.
struct Route {
  std::string source;
  std::string destination;
  Links links = Links::keep;        // whether `source` itself is followed; links below it never are
  int tag = 0;                      // the caller's own
  std::optional<FileInfo> known{};  // for a source that is in no file system
};

struct Entry {
  std::string name;
  FileInfo info;
  uint64_t sum = 0;  // of what was copied, if CopyOptions::sums; see copy/checksum.hpp
};

// The files of one directory that go to one directory.
struct Folder {
  std::string source;
  std::string destination;
  std::optional<FileInfo> info{};  // set if the directory itself is copied, even when empty
  std::string new_name{};          // set if its only entry is renamed
  int tag = 0;
  std::vector<Entry> entries{};
  // Where a link was followed to get here: the path by which `source` was reached, or if the link
  // led to a file, the link's own.
  std::string alias{};
  bool alias_is_file = false;
  mode_t granted = 0;  // permissions that the copies get besides their sources'

  [[nodiscard]] const std::string& name_for(const Entry& entry) const {
    return new_name.empty() ? entry.name : new_name;
  }
  [[nodiscard]] std::string source_of(const Entry& entry) const;
  // By way of any link that was followed.
  [[nodiscard]] std::string known_path(const Entry& entry) const;
  [[nodiscard]] std::string known_directory() const;
  [[nodiscard]] std::string destination_of(const Entry& entry) const;
};

struct Totals {
  uint64_t files = 0;
  uint64_t bytes = 0;

  void add(const FileInfo& info) { *this += {1, info.is_regular() ? info.size : 0}; }
  // How much work it is, in bytes. To a file server, opening a file is like moving 128 KiB.
  [[nodiscard]] uint64_t weight() const { return bytes + files * (128U << 10U); }
  Totals& operator+=(const Totals& more) {
    files += more.files;
    bytes += more.bytes;
    return *this;
  }
};

// "3 files (1.5 MiB)".
std::string describe(const Totals& totals);

// How many things went wrong, and the first few.
struct Problems {
  uint64_t count = 0;
  std::vector<Error> first;

  void add(const Error& error);
  void add(const Problems& more);
  // The first, with the number of the others.
  [[nodiscard]] Result<> result() const;
};

struct Listing {
  std::deque<Folder> folders;
  Strings special;  // sockets, FIFOs and devices, which are not copied
  Problems problems;

  [[nodiscard]] Totals totals() const;
  [[nodiscard]] bool empty() const { return folders.empty(); }
  void add(Listing more);
  void for_each(const std::function<void(const Folder&, const Entry&)>& visit) const;
};

struct Found {
  const std::string& source;  // by way of any link that was followed
  const std::string& destination;
  const FileInfo& info;
  int tag;
  std::string& actual;  // where it is
};

enum class Choice : uint8_t {
  take,
  leave,
  look_inside,  // a directory that is made only if something in it is taken
  follow,       // a link that stands for what is at `actual`, which the chooser has set
};

// Called from many threads.
using Chooser = std::function<Choice(const Found&)>;

enum class Access : uint8_t {
  as_given,
  force,        // the tree is the job's own scratch, so a mode of 000 must not cost a result
  fresh,        // the file server is asked about each file, whatever this node remembers
  fresh_names,  // it is asked about each directory; opening a file will bring that up to date
};

Listing list_routes(const std::vector<Route>& routes, const Chooser& choose, int threads,
                    Access access = Access::as_given);

// Moves the entries that are wanted into a listing of their own, which copies no directory itself.
Listing take_entries(Listing& listing,
                     const std::function<bool(const Folder&, const Entry&)>& is_wanted);

// Drops what overlapping routes listed twice. Fails if different files have one destination; they
// stay in the listing.
Result<> drop_repeats(Listing& listing);

}  // namespace stagehand
