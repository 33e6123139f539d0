#include "store/run.hpp"

#include <unistd.h>

#include "store/requests.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kRecordName = "record";

bool is_closed_to_others(const FileInfo& info) { return (info.mode & (S_IWGRP | S_IWOTH)) == 0; }

// Root believes only what root wrote. A user may also read the record of a run of their own.
Result<> check_trusted(int descriptor, const std::string& path) {
  const FileInfo info = TRY(info_of(descriptor, path));
  if ((info.owner == 0 || info.owner == geteuid()) && is_closed_to_others(info)) return {};
  return fail("{} is not trusted: someone other than root can write it", path);
}

}  // namespace

Result<Run> Run::load(const std::string& path) {
  const Dir store = TRY(Dir::open(std::string(parent_path(path))));
  const Dir directory = TRY(store.child(std::string(base_name(path))));
  const Fd file = TRY(directory.open_file(kRecordName, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  const std::string name = directory.path_of(kRecordName);
  for (const int part : {store.fd(), directory.fd(), file.get()}) TRY(check_trusted(part, name));
  const Fields fields = TRY(Fields::decode(TRY(read_all(file.get(), name)), name));
  auto identity = identity_in(fields);
  if (!identity) return within(name, identity.error());
  return Run{.path = path,
             .job = static_cast<uint32_t>(fields.number("job")),
             .node = fields.get("node"),
             .owner = fields.get("owner"),
             .identity = *identity,
             .asked = fields.number("asked") != 0,
             .scratch = fields.get("scratch"),
             .scratch_inode = static_cast<uint64_t>(fields.number("inode")),
             .index = fields.get("index"),
             .restarts = fields.number("restarts"),
             .created = fields.number("created"),
             .held_since = fields.number("held_since")};
}

Result<> Run::save() const {
  Fields fields;
  fields.add_number("job", job).add("node", node).add("owner", owner);
  fields.add_number("asked", asked ? 1 : 0).add("scratch", scratch);
  fields.add_number("inode", static_cast<int64_t>(scratch_inode)).add("index", index);
  fields.add_number("created", created).add_number("held_since", held_since);
  fields.add_number("restarts", restarts);
  add_identity(fields, identity);
  const Dir directory = TRY(Dir::open(path));
  TRY(check_trusted(directory.fd(), path));
  // A new run has nothing to lose yet, and its start should not wait for the disk.
  return replace_file(directory, kRecordName, fields.encode() + "\n", 0644,
                      held_since == 0 ? Durability::cached : Durability::synced);
}

bool Run::is_indexed() const {
  const auto directory = Dir::open(std::string(parent_path(index)));
  return directory && directory->read_link(std::string(base_name(index))).value_or("") == path;
}

std::string Run::new_name() const { return text("{}.{}.{}", job, node, random_token()); }

bool Run::was_held_for(Seconds time) const {
  return wall_clock() - held_since > time.count() * kNanosecondsASecond;
}

std::string found_name(std::string_view name) { return text("{}.found-{}", name, random_token()); }

Result<Dir> open_private(const Dir& parent, const std::string& name, mode_t mode) {
  for (int tries = 0; tries < 4; ++tries) {
    const auto made = parent.make_child(name, mode);
    if (!made && made.error().code != EEXIST) return Failure(made.error());
    auto directory = parent.child(name);
    const auto info = directory ? info_of(directory->fd(), name) : Failure(directory.error());
    if (info && info->owner == geteuid() && is_closed_to_others(*info)) {
      if (made) fchmodat(directory->fd(), ".", mode, 0);
      return directory;
    }
    if (made) break;  // root is squashed here
    TRY(parent.rename(name, parent, found_name(name)));
  }
  return fail("cannot make {} private to root", parent.path_of(name));
}

Result<Dir> open_private(const std::string& path, mode_t mode) {
  const Dir parent = TRY(Dir::make(std::string(parent_path(path)), 0755));
  const std::string name(base_name(path));
  // The admin may have made it a link to another disk.
  const auto info = parent.info(name);
  if (info && info->is_link() && info->owner == 0) return open_private(TRY(real_path(path)), mode);
  return open_private(parent, name, mode);
}

std::string store_of(const std::string& root, const Config& config, const std::string& node) {
  return root == kTmpdirRoot ? for_node(config.scratch.state_dir, node)
                             : join_path(for_node(root, node), kStoreName);
}

Strings stores_of(const Config& config, const std::string& node) {
  Strings stores;
  for (const auto& root : config.scratch.roots) {
    add_once(stores, store_of(root, config, node));
  }
  add_once(stores, for_node(config.scratch.state_dir, node));
  return stores;
}

std::vector<Run> runs_in(const std::string& store, std::optional<uint32_t> job) {
  std::vector<Run> runs;
  const auto names = names_in(store);
  for (const auto& name : names.value_or(Strings{})) {
    if (job && !name.starts_with(text("{}.", *job))) continue;
    if (auto run = Run::load(join_path(store, name))) runs.push_back(std::move(*run));
  }
  return runs;
}

}  // namespace stagehand
