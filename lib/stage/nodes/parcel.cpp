#include "stage/nodes/parcel.hpp"

#include <endian.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "copy/attributes.hpp"
#include "copy/checksum.hpp"
#include "copy/file_copy.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

constexpr size_t kBlock = 1U << 20U;
constexpr const char* kAccess = "system.posix_acl_access";
constexpr const char* kDefault = "system.posix_acl_default";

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

// A new file has taken the group of a directory that it was made in.
Result<> set_rights(const std::string& path, const ParcelItem& item) {
  if (lchown(path.c_str(), -1, item.group.value_or(getegid())) != 0 && errno != EPERM)
    return cannot("keep the group of", path);
  set_attribute(path, kAccess, item.acl);
  return {};
}

}  // namespace

Result<> ParcelWriter::put(std::string_view bytes) {
  if (pending_.size() + bytes.size() < kBlock / 2) {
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

// A block has its offset and length. One of no length ends the file, and its sum follows.
Result<Contents> ParcelWriter::add(ParcelItem item, const std::string& path, const FileInfo& info) {
  item.mode = info.mode;
  item.modified = info.modified;
  const auto source = info.is_regular()
                          ? open_source(TRY(Dir::open(std::string(parent_path(path)))),
                                        {std::string(base_name(path)), info}, Access::force)
                          : Fd();
  if (!source) return Failure(source.error());
  if (info.is_link() && !path.empty()) {
    const std::string target = TRY(read_link(path));
    item.target = target;
    for (const auto& [name, directory] : anchors_) {
      if (const auto below = path_below(directory, target))
        std::tie(item.anchor, item.target) = std::pair(name, std::string(*below));
    }
  }
  if (!info.is_link() && info.mode != 0 && info.group != getegid()) item.group = info.group;
  if (info.is_regular() || info.is_directory()) item.acl = attribute_of(path, kAccess);
  if (info.is_directory()) item.default_acl = attribute_of(path, kDefault);
  TRY(add_text(encode_record(item)));
  Contents contents;
  if (!info.is_regular()) return contents;
  block_.resize(kBlock);
  while (contents.size < info.size) {
    const auto wanted =
        std::span(block_).first(std::min<uint64_t>(kBlock, info.size - contents.size));
    const auto bytes = wanted.first(TRY(read_at(source->get(), wanted, contents.size, path)));
    if (!bytes.empty() && !(info.sparse && is_zeros(bytes))) {
      contents.sum += checksum_of(bytes, contents.size);
      TRY(put_numbers(contents.size, bytes.size()));
      TRY(put({bytes.data(), bytes.size()}));
    }
    contents.size += bytes.size();
    if (bytes.size() < wanted.size()) break;
  }
  TRY(put_numbers(contents.size, 0));
  TRY(put_numbers(contents.sum, 0));
  return contents;
}

Result<> ParcelWriter::finish() {
  TRY(add_text(""));
  return sink_(std::exchange(pending_, ""));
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

Result<std::optional<ParcelItem>> ParcelReader::next() {
  const std::string line = TRY(next_text());
  if (line.empty()) return std::nullopt;
  ParcelItem item = TRY(decode_record<ParcelItem>(line, "a file from another node"));
  if (leaves_directory(item.name)) return fail("{} is not in scratch", item.name);
  if (item.anchor && !anchors_.contains(*item.anchor))
    return fail("this node lacks the cached input that {} leads to", item.name);
  if (item.anchor) item.target = join_path(anchors_[*item.anchor], item.target.value_or(""));
  return item;
}

Result<Contents> ParcelReader::make(const ParcelItem& item, const std::string& path) {
  const FileInfo info = item.info();
  if (info.is_link() && !path.empty()) {
    const Dir holder = TRY(Dir::open(std::string(parent_path(path))));
    TRY(holder.make_link(std::string(base_name(path)), item.target.value_or("")));
    keep_link_time(holder, std::string(base_name(path)), info);
  }
  if (!info.is_regular()) return Contents{};
  Fd file = path.empty()
                ? Fd()
                : TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL, info.permissions() | S_IWUSR));
  uint64_t written = 0;
  for (;;) {
    const auto numbers = TRY(take_numbers());
    auto [offset, length] = numbers;
    if (length == 0) {
      const Contents contents{offset, TRY(take_numbers()).first};
      if (!file) return contents;
      if (written != offset && ftruncate(file.get(), static_cast<off_t>(offset)) != 0)
        return cannot("write", path);
      TRY(set_rights(path, item));
      TRY(keep_attributes(file.get(), path, info, 0));
      TRY(file.close(path));
      return contents;
    }
    if (file && offset != written) lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
    written = offset + length;
    while (length > 0) {
      const std::string_view bytes = TRY(take_some(length));
      if (file) TRY(write_all(file.get(), bytes, path));
      length -= bytes.size();
    }
  }
}

Result<> DirectoryMaker::make(const ParcelItem& item) {
  if (!item.name.empty()) TRY(open_way_to(item.name));
  const std::string path = join_path(top_, item.name);
  if (mkdir(path.c_str(), 0700) != 0 &&
      !info_of(path, Links::keep).value_or(FileInfo{}).is_directory())
    return cannot("create", path, EEXIST);
  // The group of scratch itself is the site's choice.
  if (item.name.empty()) set_attribute(path, kAccess, item.acl);
  if (!item.name.empty()) TRY(set_rights(path, item));
  set_attribute(path, kDefault, item.default_acl);
  chmod(path.c_str(), item.info().permissions() | S_IRWXU);
  wanted_[item.name] = item.info();
  return {};
}

Result<> DirectoryMaker::open_way_to(const std::string& name) {
  const std::string holder(parent_path(name));
  if (holder == last_holder_) return {};
  const Dir directory = TRY(Dir::make(join_path(top_, holder)));
  if (const FileInfo info = TRY(info_of(directory.fd(), holder));
      (info.mode & S_IRWXU) != S_IRWXU) {
    wanted_.emplace(holder, info);
    chmod(directory.path().c_str(), info.permissions() | S_IRWXU);
  }
  last_holder_ = holder;
  return {};
}

void DirectoryMaker::finish() {
  for (const auto& [name, info] : std::exchange(wanted_, {})) {
    const auto directory = open_file(join_path(top_, name), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (directory) best_effort(keep_attributes(directory->get(), name, info, 0));
  }
}

}  // namespace stagehand
