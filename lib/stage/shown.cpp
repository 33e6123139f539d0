#include "stage/shown.hpp"

#include <unistd.h>

#include <map>

#include "copy/listing.hpp"
#include "stage/manifest.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr const char* kFileName = "shown";

struct StandIns {
  Strings names;
  std::vector<int64_t> inodes;

  static void members(auto& self, auto each) {
    each("name", self.names);
    each("inode", self.inodes);
  }
};

Result<StandIns> read_list(const Workspace& workspace) {
  const std::string path = workspace.directory().path_of(kFileName);
  StandIns list = TRY(decode_record<StandIns>(TRY(read_file(path)), path));
  if (list.names.size() != list.inodes.size()) return fail("{} is damaged", path);
  return list;
}

Result<> write_list(const Workspace& workspace, const StandIns& list) {
  return replace_file(workspace.directory(), kFileName, encode_record(list), 0600,
                      Durability::cached);
}

int64_t inode_of(const std::string& path) {
  return static_cast<int64_t>(info_of(path, Links::keep).value_or(FileInfo{}).inode);
}

bool is_at(const std::string& path, int64_t inode) {
  const auto info = info_of(path, Links::keep);
  return info ? static_cast<int64_t>(info->inode) == inode && real_path(path) == path
              : info.error().code == EACCES;
}

// So that it is not taken for a result.
Result<> enter(Manifest& manifest, const std::string& copy, const std::string& name) {
  const FileInfo info = TRY(info_of(join_path(copy, name), Links::keep));
  manifest.add(info.is_directory() ? fact::staged_directory(name) : fact::staged(name, info));
  return manifest.flush();
}

Result<> move_real(const Workspace& workspace, const std::string& from, const std::string& to) {
  Dir holder = TRY(Dir::open(workspace.context.origin));
  std::string way = workspace.scratch();
  for (const auto& part : split(parent_path(to), "/")) {
    way = join_path(way, part);
    if (holder.make_child(part, 0700))
      fchmodat(holder.fd(), part.c_str(), TRY(info_of(way)).permissions() | S_IRWXU, 0);
    holder = TRY(holder.child(part));
  }
  const std::string name(base_name(to));
  const auto moved =
      Dir::open(join_path(workspace.context.origin, parent_path(from)))
          .and_then([&](const Dir& old) { return old.rename_new(name, holder, name); });
  return moved || moved.error().code == ENOENT ? Result<>{} : moved;
}

}  // namespace

Result<> make_stand_ins(const Workspace& workspace, const std::vector<Shown>& all) {
  const std::string copy = workspace.scratch();
  Manifest manifest(workspace.directory());
  StandIns list;
  for (const auto& [name, is_directory] : all) {
    const Dir holder = TRY(Dir::make(join_path(copy, parent_path(name)), 0700));
    const std::string own(base_name(name));
    if (is_directory) TRY(holder.make_child(own, 0700));
    if (!is_directory) TRY(holder.open_file(own, O_WRONLY | O_CREAT | O_EXCL, 0600));
    TRY(enter(manifest, copy, name));
    list.names.push_back(name);
    list.inodes.push_back(inode_of(holder.path_of(own)));
  }
  return write_list(workspace, list);
}

Result<std::optional<Strings>> shown_names(const Workspace& workspace) {
  const StandIns list = TRY(read_list(workspace));
  const std::string copy = TRY(real_path(workspace.scratch()));
  for (size_t i = 0; i < list.names.size(); ++i) {
    if (!is_at(join_path(copy, list.names[i]), list.inodes[i])) return std::nullopt;
  }
  return list.names;
}

Result<Strings> follow_shown(const Workspace& workspace) {
  if (auto names = TRY(shown_names(workspace))) return std::move(*names);
  const StandIns before = TRY(read_list(workspace));
  const std::string copy = workspace.scratch();
  std::map<int64_t, std::string> places;
  const auto look = [&](const Found& found) {
    const auto inode = static_cast<int64_t>(found.info.inode);
    if (std::ranges::count(before.inodes, inode) > 0)
      places[inode] = path_below(copy, found.source).value_or("");
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  TRY(list_routes({{copy, "/"}}, look, 1).problems.result());
  Manifest manifest(workspace.directory());
  StandIns now;
  for (size_t i = 0; i < before.names.size(); ++i) {
    const std::string& name = places[before.inodes[i]];
    if (base_name(name) != base_name(before.names[i])) continue;
    if (name != before.names[i]) TRY(move_real(workspace, before.names[i], name));
    if (name != before.names[i]) TRY(enter(manifest, copy, name));
    now.names.push_back(name);
    now.inodes.push_back(before.inodes[i]);
  }
  TRY(write_list(workspace, now));
  return now.names;
}

Result<> forget_shown(const Workspace& workspace) { return write_list(workspace, {}); }

}  // namespace stagehand
