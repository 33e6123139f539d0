// Files on their way from the first node of a job to the others, as one stream. It is never stored
// beyond the job. Each item is a record, and a regular file's blocks follow it.
#pragma once

#include <functional>
#include <map>

#include "copy/tree.hpp"

namespace stagehand {

// Directories that links in a parcel may lead into, by the names under which they travel. Each node
// may have them at another path.
using Anchors = std::map<std::string, std::string>;

class ParcelWriter {
 public:
  using Sink = std::function<Result<>(std::string_view bytes)>;

  ParcelWriter(Sink sink, Anchors anchors) : sink_(std::move(sink)), anchors_(std::move(anchors)) {}

  Result<> add_text(std::string_view bytes);
  // This ends the parcel.
  Result<> add_tree(const std::string& top, const Tree& tree);

 private:
  Result<> add_item(const std::string& name, const std::string& path, const FileInfo& info);
  Result<> add_contents(const std::string& path, const FileInfo& info);
  Result<> put(std::string_view bytes);
  Result<> put_numbers(uint64_t first, uint64_t second);

  Sink sink_;
  Anchors anchors_;
  std::string pending_;
  std::vector<char> block_ = std::vector<char>(1U << 20U);
};

class ParcelReader {
 public:
  // Fills as much as it has, and gives how much. At the end that is 0.
  using Source = std::function<Result<size_t>(std::span<char> into)>;

  ParcelReader(Source source, Anchors anchors)
      : source_(std::move(source)), anchors_(std::move(anchors)) {}

  Result<std::string> next_text();
  // Makes the tree in an empty directory, and tells `made` of each name.
  Result<> unpack_tree(const std::string& top,
                       const std::function<void(const std::string&, const FileInfo&)>& made);

 private:
  Result<> take_contents(const Fd& file, const std::string& path);
  Result<std::string_view> take_some(size_t most);
  Result<std::string> take(size_t count);
  Result<std::pair<uint64_t, uint64_t>> take_numbers();

  Source source_;
  Anchors anchors_;
  std::vector<char> block_ = std::vector<char>(1U << 20U);
  std::string_view left_;
};

}  // namespace stagehand
