#include "broadcast/parcel.hpp"

#include <endian.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "copy/attributes.hpp"
#include "copy/checksum.hpp"
#include "copy/file_copy.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace stagehand {

namespace {

constexpr const char* kAccess = "system.posix_acl_access";
constexpr const char* kDefault = "system.posix_acl_default";

struct ParcelItem {
  std::string name;
  uint16_t mode = 0;
  int64_t modified = 0;
  std::optional<std::string> target{};
  std::optional<std::string> anchor{};  // to which the target is relative
  std::optional<int64_t> group{};       // unless it is the job's own
  std::optional<std::string> acl{};
  std::optional<std::string> default_acl{};

  static void members(auto& self, auto each) {
    each("n", self.name);
    each("m", self.mode);
    each("t", self.modified);
    each("target", self.target);
    each("anchor", self.anchor);
    each("group", self.group);
    each("acl", self.acl);
    each("default_acl", self.default_acl);
  }
};

std::optional<std::string> attribute_of(const std::string& path, const char* name) {
  std::string value(std::max<ssize_t>(lgetxattr(path.c_str(), name, nullptr, 0), 0), '\0');
  return !value.empty() &&
                 lgetxattr(path.c_str(), name, value.data(), value.size()) == std::ssize(value)
             ? std::optional(value)
             : std::nullopt;
}

void set_attribute(const std::string& path, const char* name,
                   const std::optional<std::string>& value) {
  if (value) lsetxattr(path.c_str(), name, value->data(), value->size(), 0);
  if (!value) lremovexattr(path.c_str(), name);
}

// A new file has taken the group of the directory that it was made in. The group of the top is the
// site's choice.
Result<> set_rights(const std::string& path, const ParcelItem& item) {
  if (!item.name.empty() && lchown(path.c_str(), -1, item.group.value_or(getegid())) != 0 &&
      errno != EPERM)
    return cannot("keep the group of", path);
  set_attribute(path, kAccess, item.acl);
  if (S_ISDIR(item.mode)) set_attribute(path, kDefault, item.default_acl);
  return {};
}

}  // namespace

Result<> ParcelWriter::put(std::string_view bytes) {
  if (pending_.size() + bytes.size() < block_.size() / 2) {
    pending_ += bytes;
    return {};
  }
  TRY(sink_(pending_));
  pending_.clear();
  return sink_(bytes);
}

Result<> ParcelWriter::put_numbers(uint64_t first, uint64_t second) {
  const std::array<uint64_t, 2> numbers{htole64(first), htole64(second)};
  return put({reinterpret_cast<const char*>(numbers.data()), sizeof numbers});
}

Result<> ParcelWriter::add_text(std::string_view bytes) {
  TRY(put_numbers(0, bytes.size()));
  return put(bytes);
}

Result<> ParcelWriter::add_tree(const std::string& top, const Tree& tree) {
  for (const auto& [name, info] : tree) {
    const std::string path = join_path(top, name);
    TRY(add_item(name, path, info));
    if (info.is_regular()) TRY(add_contents(path, info));
  }
  TRY(add_text(""));
  return sink_(std::exchange(pending_, ""));
}

Result<> ParcelWriter::add_item(const std::string& name, const std::string& path,
                                const FileInfo& info) {
  ParcelItem item{name, info.mode, info.modified};
  if (info.is_link()) {
    const std::string target = TRY(read_link(path));
    item.target = target;
    for (const auto& [anchor, directory] : anchors_) {
      if (const auto below = path_below(directory, target))
        std::tie(item.anchor, item.target) = std::pair(anchor, std::string(*below));
    }
  } else {
    if (info.group != getegid()) item.group = info.group;
    item.acl = attribute_of(path, kAccess);
    if (info.is_directory()) item.default_acl = attribute_of(path, kDefault);
  }
  return add_text(encode_record(item));
}

// A block has its offset and length. One of no length ends the file.
Result<> ParcelWriter::add_contents(const std::string& path, const FileInfo& info) {
  const Fd source = TRY(open_source(TRY(Dir::open(std::string(parent_path(path)))),
                                    {std::string(base_name(path)), info}, Access::force));
  for (uint64_t at = 0; at < info.size; at += block_.size()) {
    const auto bytes = std::span(block_).first(std::min<uint64_t>(block_.size(), info.size - at));
    if (TRY(read_at(source.get(), bytes, at, path)) != bytes.size())
      return fail("{} changed while it was sent", path);
    if (info.sparse && is_zeros(bytes)) continue;
    TRY(put_numbers(at, bytes.size()));
    TRY(put({bytes.data(), bytes.size()}));
  }
  return put_numbers(info.size, 0);
}

Result<std::string_view> ParcelReader::take_some(size_t most) {
  if (left_.empty()) left_ = {block_.data(), TRY(source_(block_))};
  if (left_.empty()) return fail("the files from another node were cut short");
  const std::string_view some = left_.substr(0, most);
  left_.remove_prefix(some.size());
  return some;
}

Result<std::string> ParcelReader::take(size_t count) {
  std::string bytes;
  while (bytes.size() < count) bytes += TRY(take_some(count - bytes.size()));
  return bytes;
}

Result<std::pair<uint64_t, uint64_t>> ParcelReader::take_numbers() {
  std::array<uint64_t, 2> numbers{};
  memcpy(numbers.data(), TRY(take(sizeof numbers)).data(), sizeof numbers);
  return std::pair(le64toh(numbers[0]), le64toh(numbers[1]));
}

Result<std::string> ParcelReader::next_text() { return take(TRY(take_numbers()).second); }

Result<> ParcelReader::take_contents(const Fd& file, const std::string& path) {
  for (uint64_t written = 0;;) {
    auto [offset, length] = TRY(take_numbers());
    if (length == 0) {
      if (written != offset && ftruncate(file.get(), static_cast<off_t>(offset)) != 0)
        return cannot("write", path);
      return {};
    }
    if (offset != written) lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
    written = offset + length;
    while (length > 0) {
      const std::string_view bytes = TRY(take_some(length));
      TRY(write_all(file.get(), bytes, path));
      length -= bytes.size();
    }
  }
}

Result<> ParcelReader::unpack_tree(
    const std::string& top, const std::function<void(const std::string&, const FileInfo&)>& made) {
  std::map<std::string, FileInfo, std::greater<>> directories;  // they get their modes last
  for (std::string line; !(line = TRY(next_text())).empty();) {
    const auto item = TRY(decode_record<ParcelItem>(line, "a file from another node"));
    if (leaves_directory(item.name)) return fail("{} is not in scratch", item.name);
    const std::string path = join_path(top, item.name);
    const FileInfo info{.modified = item.modified, .mode = item.mode};
    if (info.is_directory()) {
      TRY(Dir::make(path, 0700));
      TRY(set_rights(path, item));
      chmod(path.c_str(), info.permissions() | S_IRWXU);
      directories[path] = info;
    } else if (info.is_link()) {
      if (item.anchor && !anchors_.contains(*item.anchor))
        return fail("this node lacks the cached input that {} leads to", item.name);
      const std::string target = item.target.value_or("");
      const Dir holder = TRY(Dir::open(std::string(parent_path(path))));
      const std::string name(base_name(path));
      TRY(holder.make_link(name, item.anchor ? join_path(anchors_[*item.anchor], target) : target));
      keep_link_time(holder, name, info);
    } else {
      Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL, info.permissions() | S_IWUSR));
      TRY(take_contents(file, path));
      TRY(set_rights(path, item));
      TRY(keep_attributes(file.get(), path, info, 0));
      TRY(file.close(path));
    }
    made(item.name, TRY(info_of(path, Links::keep)));
  }
  for (const auto& [path, info] : directories) {
    const auto directory = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (directory) best_effort(keep_attributes(directory->get(), path, info, 0));
  }
  return {};
}

}  // namespace stagehand
