// Files on their way between the nodes of a job, as one stream. It is never stored beyond the job.
// Each item is a record, and a regular file's blocks follow it.
#pragma once

#include <functional>
#include <map>

#include "copy/tree.hpp"
#include "sys/record.hpp"

namespace stagehand {

struct ParcelItem {
  std::string name;
  int64_t mode = 0;  // 0 if it has been removed
  int64_t modified = 0;
  std::optional<std::string> target{};
  std::optional<std::string>
      anchor{};  // a directory that each node has elsewhere, which holds the target
  std::optional<int64_t> group{};  // unless it is the job's own
  std::optional<std::string> acl{};
  std::optional<std::string> default_acl{};

  // What the sender had of it when they last agreed.
  std::optional<int64_t> base_size{};
  std::optional<int64_t> base_modified{};
  std::optional<bool> grew{};  // it has only been appended to; true if by whole lines of text

  // The sender has saved an earlier version there, which the receiver may replace.
  std::optional<std::string> saved_path{};
  std::optional<int64_t> saved_size{};
  std::optional<int64_t> saved_modified{};
  std::optional<bool> is_kept{};  // the sender will deliver it

  static void members(auto& self, auto each) {
    each("n", self.name);
    each("m", self.mode);
    each("t", self.modified);
    each("target", self.target);
    each("anchor", self.anchor);
    each("group", self.group);
    each("acl", self.acl);
    each("default_acl", self.default_acl);
    each("base_size", self.base_size);
    each("base_modified", self.base_modified);
    each("grew", self.grew);
    each("saved_path", self.saved_path);
    each("saved_size", self.saved_size);
    each("saved_modified", self.saved_modified);
    each("kept", self.is_kept);
  }

  [[nodiscard]] FileInfo info() const {
    return {.modified = modified, .mode = static_cast<uint16_t>(mode)};
  }
};

struct Contents {
  uint64_t size = 0;
  uint64_t sum = 0;  // see copy/checksum.hpp

  bool operator==(const Contents&) const = default;
};

// By the names under which they travel.
using Anchors = std::map<std::string, std::string>;

class ParcelWriter {
 public:
  using Sink = std::function<Result<>(std::string_view bytes)>;

  ParcelWriter(Sink sink, Anchors anchors) : sink_(std::move(sink)), anchors_(std::move(anchors)) {}

  Result<> add_text(std::string_view bytes);
  // Fills in the item from the file at `path`, unless that is empty.
  Result<Contents> add(ParcelItem item, const std::string& path, const FileInfo& info);
  Result<> finish();

 private:
  Result<> put(std::string_view bytes);
  Result<> put_numbers(uint64_t first, uint64_t second);

  Sink sink_;
  Anchors anchors_;
  std::string pending_;
  std::vector<char> block_;
};

class ParcelReader {
 public:
  // Fills as much as it has, and gives how much. At the end that is 0.
  using Source = std::function<Result<size_t>(std::span<char> into)>;

  ParcelReader(Source source, Anchors anchors)
      : source_(std::move(source)), anchors_(std::move(anchors)) {}

  Result<std::string> next_text();
  // Nothing at the end. A link's target is for this node.
  Result<std::optional<ParcelItem>> next();
  // Makes the file or link that was read last, at a path that is free. With no path, passes over
  // it.
  Result<Contents> make(const ParcelItem& item, const std::string& path);

 private:
  Result<std::string_view> take_some(size_t most);
  Result<std::string> take(size_t count);
  Result<std::pair<uint64_t, uint64_t>> take_numbers();

  Source source_;
  Anchors anchors_;
  std::vector<char> block_ = std::vector<char>(1U << 20U);
  std::string_view left_;
};

// Makes directories as their items come, and gives them their modes when it is done.
class DirectoryMaker {
 public:
  explicit DirectoryMaker(std::string top) : top_(std::move(top)) {}

  Result<> make(const ParcelItem& item);
  // Makes sure that a name can be made or removed, though its directory is missing or read-only.
  Result<> open_way_to(const std::string& name);
  void finish();

 private:
  std::string top_;
  std::map<std::string, FileInfo, std::greater<>> wanted_;
  std::string last_holder_ = "/";
};

}  // namespace stagehand
