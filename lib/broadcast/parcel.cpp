#include "broadcast/parcel.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/xattr.h>

#include <memory>

#include "copy/file_copy.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

using ArchiveHandle = std::unique_ptr<archive, decltype(&archive_free)>;
using Member = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

constexpr size_t kParcelBlock = 1U << 20U;
// The names of the tree's members start with "/". The first record lists the anchors.
constexpr std::string_view kRecordName = "record";

// libarchive calls even a full disk a warning.
Result<> check(const ArchiveHandle& handle, la_ssize_t status) {
  if (status >= ARCHIVE_OK) return {};
  const char* cause = archive_error_string(handle.get());
  return fail("{}", cause == nullptr ? "the files from another node are damaged" : cause);
}

la_ssize_t tell_libarchive(archive* caller, const Result<size_t>& count) {
  if (!count) archive_set_error(caller, EIO, "%s", count.error().message.c_str());
  return count ? static_cast<la_ssize_t>(*count) : -1;
}

Result<> pack_text(const ArchiveHandle& writer, const std::string& record) {
  const Member member(archive_entry_new(), archive_entry_free);
  archive_entry_set_pathname(member.get(), kRecordName.data());
  archive_entry_set_filetype(member.get(), AE_IFREG);
  archive_entry_set_size(member.get(), std::ssize(record));
  TRY(check(writer, archive_write_header(writer.get(), member.get())));
  return check(writer, archive_write_data(writer.get(), record.data(), record.size()));
}

// ACLs travel as the kernel's own bytes, since libarchive's releases restore them differently.
void add_acls(archive_entry* member, const std::string& path) {
  for (const char* name : {"system.posix_acl_access", "system.posix_acl_default"}) {
    std::string acl(std::max<ssize_t>(lgetxattr(path.c_str(), name, nullptr, 0), 0), '\0');
    if (!acl.empty() && lgetxattr(path.c_str(), name, acl.data(), acl.size()) == std::ssize(acl))
      archive_entry_xattr_add_entry(member, name, acl.data(), acl.size());
  }
}

Result<> set_acls(archive_entry* member) {
  const char* path = archive_entry_pathname(member);
  const char* name = nullptr;
  const void* acl = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(member);
  while (archive_entry_xattr_next(member, &name, &acl, &size) == ARCHIVE_OK) {
    if (lsetxattr(path, name, acl, size, 0) != 0) return cannot("set the ACL of", path);
  }
  return {};
}

Result<> pack_tree(const ArchiveHandle& writer, const Listing& tree) {
  const ArchiveHandle disk(archive_read_disk_new(), archive_free);
  archive_read_disk_set_behavior(
      disk.get(), ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL | ARCHIVE_READDISK_NO_FFLAGS);
  std::vector<char> block(kParcelBlock);
  std::map<uint64_t, std::string> first_names;  // by inode
  const auto add = [&](const std::string& path, const std::string& name, const Fd& file,
                       const FileInfo& info) -> Result<> {
    const Member member(archive_entry_new(), archive_entry_free);
    archive_entry_copy_sourcepath(member.get(), path.c_str());
    archive_entry_copy_pathname(member.get(), name.c_str());
    TRY(check(disk,
              archive_read_disk_entry_from_file(disk.get(), member.get(), file.get(), nullptr)));
    add_acls(member.get(), path);
    const bool is_repeat =
        file && info.has_other_names && !first_names.emplace(info.inode, name).second;
    if (is_repeat) archive_entry_copy_hardlink(member.get(), first_names[info.inode].c_str());
    if (is_repeat) archive_entry_set_size(member.get(), 0);
    TRY(check(writer, archive_write_header(writer.get(), member.get())));
    for (uint64_t at = 0; file && !is_repeat && at < info.size; at += block.size()) {
      const size_t count = TRY(read_at(file.get(), block, at, path));
      TRY(check(writer, archive_write_data(writer.get(), block.data(), count)));
    }
    return {};
  };
  // Each directory comes before what is in it, or libarchive would not give it its ACL and time.
  std::multimap<std::string_view, const Folder&> folders;
  for (const auto& folder : tree.folders) folders.emplace(folder.destination, folder);
  for (const auto& [destination, folder] : folders) {
    const Dir directory = TRY(Dir::open(folder.source));
    if (folder.info) TRY(add(folder.source, folder.destination, Fd(), *folder.info));
    for (const auto& entry : folder.entries) {
      // Opening a mount point, which no one may read, would change its stamp.
      const bool is_empty = entry.info.size == 0 && !entry.info.has_other_names;
      const Fd file = entry.info.is_link() || is_empty
                          ? Fd()
                          : TRY(open_source(directory, entry, Access::force));
      TRY(add(folder.source_of(entry), folder.destination_of(entry), file, entry.info));
    }
  }
  return {};
}

Result<> relink(archive_entry* member, const Fields& theirs, const Anchors& ours) {
  const std::string target = archive_entry_symlink(member);
  for (const auto& [anchor, directory] : theirs.in_order()) {
    const auto below = path_below(directory, target);
    if (below && !ours.contains(anchor)) return fail("this node lacks the cached input {}", target);
    if (below) archive_entry_copy_symlink(member, join_path(ours.at(anchor), *below).c_str());
  }
  return {};
}

}  // namespace

Result<> pack_parcel(const Parcel& parcel, const ParcelSink& sink) {
  TRY(parcel.tree.problems.result());
  ParcelSink target = sink;
  const ArchiveHandle writer(archive_write_new(), archive_free);
  archive_write_set_format_pax(writer.get());
  // Names are bytes, in any locale.
  TRY(check(writer, archive_write_set_options(writer.get(), "hdrcharset=BINARY")));
  archive_write_set_bytes_per_block(writer.get(), kParcelBlock);
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  const auto write = [](archive* caller, void* to, const void* bytes, size_t length) {
    const auto sent = (*static_cast<ParcelSink*>(to))({static_cast<const char*>(bytes), length});
    return tell_libarchive(caller, sent.map([&] { return length; }));
  };
  TRY(check(writer, archive_write_open(writer.get(), &target, nullptr, write, nullptr)));
  Fields anchors;
  for (const auto& [name, directory] : parcel.anchors) anchors.add(name, directory);
  const auto packed = pack_text(writer, anchors.encode()).and_then([&]() -> Result<> {
    for (const auto& record : parcel.records) TRY(pack_text(writer, record));
    return pack_tree(writer, parcel.tree);
  });
  // Otherwise libarchive would end the archive, and a part would pass for the whole.
  if (!packed) archive_write_fail(writer.get());
  return packed ? check(writer, archive_write_close(writer.get())) : packed;
}

Result<ParcelContents> unpack_parcel(const ParcelSource& source, const std::string& top,
                                     const Anchors& anchors) {
  struct Input {
    const ParcelSource& source;
    std::vector<char> block = std::vector<char>(kParcelBlock);
  } input{source};
  const ArchiveHandle reader(archive_read_new(), archive_free);
  const ArchiveHandle disk(archive_write_disk_new(), archive_free);
  archive_read_support_format_tar(reader.get());
  archive_write_disk_set_options(
      disk.get(), ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME);
  const auto read = [](archive* caller, void* from, const void** bytes) {
    Input& in = *static_cast<Input*>(from);
    *bytes = in.block.data();
    const auto count = in.source(in.block);
    return tell_libarchive(
        caller, count == 0U ? fail("the files from another node were cut short") : count);
  };
  TRY(check(reader, archive_read_open(reader.get(), &input, nullptr, read, nullptr)));
  ParcelContents unpacked;
  std::optional<Fields> theirs;
  std::vector<Member> with_acls;  // they are set last, so that nothing inherits one
  archive_entry* member = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &member)) != ARCHIVE_EOF;) {
    TRY(check(reader, status));
    if (archive_entry_pathname(member) == kRecordName) {
      std::string record(archive_entry_size(member), '\0');
      TRY(check(reader, archive_read_data(reader.get(), record.data(), record.size())));
      if (theirs) unpacked.records.push_back(record);
      if (!theirs) theirs = TRY(Fields::decode(record, "a parcel"));
      continue;
    }
    const std::string name = tidy_path(archive_entry_pathname(member)).substr(1);
    archive_entry_copy_pathname(member, join_path(top, name).c_str());
    if (const char* first = archive_entry_hardlink(member))
      archive_entry_copy_hardlink(member, (top + first).c_str());
    if (theirs && archive_entry_filetype(member) == AE_IFLNK) TRY(relink(member, *theirs, anchors));
    // The group of the top is the site's choice.
    if (name.empty()) archive_entry_set_gid(member, TRY(info_of(top)).group);
    TRY(check(reader, archive_read_extract2(reader.get(), member, disk.get())));
    unpacked.names.push_back(name);
    if (archive_entry_xattr_count(member) > 0)
      with_acls.emplace_back(archive_entry_clone(member), archive_entry_free);
  }
  TRY(check(disk, archive_write_close(disk.get())));
  for (const auto& one : with_acls) TRY(set_acls(one.get()));
  return unpacked;
}

}  // namespace stagehand
