#include "stage/shown.hpp"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "copy/listing.hpp"
#include "stage/manifest.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

constexpr const char* kShownName = "shown";

struct StandIns {
  Strings names;
  std::vector<int64_t> inodes;

  static void members(auto& self, auto each) {
    each("name", self.names);
    each("inode", self.inodes);
  }
};

Result<StandIns> read_list(const Workspace& workspace) {
  const std::string path = workspace.directory().path_of(kShownName);
  StandIns list = TRY(decode_record<StandIns>(TRY(read_file(path)), path));
  if (list.names.size() != list.inodes.size()) return fail("{} is damaged", path);
  return list;
}

Result<> write_list(const Workspace& workspace, const StandIns& list) {
  return replace_file(workspace.directory(), kShownName, encode_record(list), 0600,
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

Result<> put_down(const Workspace& workspace, const Dir& halfway, const std::string& lifted,
                  const std::string& name) {
  Dir holder = TRY(Dir::open(workspace.context.origin));
  std::string way = workspace.scratch();
  for (const auto& part : split(parent_path(name), "/")) {
    way = join_path(way, part);
    if (holder.make_child(part, 0700)) {
      const mode_t inherited = TRY(holder.info(part)).mode & S_ISGID;
      std::ignore = fchmodat(holder.fd(), part.c_str(),
                             TRY(info_of(way)).permissions() | S_IRWXU | inherited, 0);
    }
    holder = TRY(holder.child(part));
  }
  return halfway.rename_new(lifted, holder, std::string(base_name(name)));
}

// Those that cannot be found have an empty name.
Result<Strings> present_names(const std::string& copy, const StandIns& list) {
  Strings names(list.names.size());
  const auto look = [&](const Found& found) {
    const auto index = std::ranges::find(list.inodes, static_cast<int64_t>(found.info.inode)) -
                       list.inodes.begin();
    if (index < std::ssize(names) && base_name(found.source) == base_name(list.names[index]))
      names[index] = path_below(copy, found.source).value_or("");
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  TRY(list_routes({{copy, "/"}}, look, 1).problems.result());
  return names;
}

}  // namespace

Result<> make_stand_ins(const Workspace& workspace, const std::vector<Passthrough>& all) {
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

Result<> follow_shown(const Workspace& workspace,
                      const std::function<Result<>(const Strings& names)>& make_way) {
  if (TRY(shown_names(workspace))) return make_way({});
  StandIns list = TRY(read_list(workspace));
  const Strings names = TRY(present_names(workspace.scratch(), list));
  const Dir origin = TRY(Dir::open(workspace.context.origin));
  const std::string halfway_name = "moving-" + workspace.context.job;
  const Dir halfway = TRY(Dir::make(origin.path_of(halfway_name), 0700));
  // The list says at each moment where the real one is, so that a later try goes on from there.
  Strings moved;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || names[i] == list.names[i]) continue;
    const std::string lifted = text("{}/{}/{}", halfway_name, list.inodes[i], base_name(names[i]));
    TRY(Dir::make(origin.path_of(parent_path(lifted)), 0700));
    const auto real = origin.info(list.names[i]);
    if (real && !origin.contains(lifted)) TRY(origin.rename(list.names[i], origin, lifted));
    list.names[i] = lifted;
    moved.push_back(names[i]);
  }
  TRY(write_list(workspace, list));
  TRY(make_way(moved));
  Manifest manifest(workspace.directory());
  StandIns now;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    if (names[i] != list.names[i]) {
      if (origin.contains(list.names[i])) TRY(put_down(workspace, origin, list.names[i], names[i]));
      best_effort(halfway.remove_empty(std::to_string(list.inodes[i])));
      TRY(enter(manifest, workspace.scratch(), names[i]));
    }
    now.names.push_back(names[i]);
    now.inodes.push_back(list.inodes[i]);
  }
  best_effort(origin.remove_empty(halfway_name));
  return write_list(workspace, now);
}

Result<> forget_shown(const Workspace& workspace) { return write_list(workspace, {}); }

}  // namespace stagehand
