#include "copy/file_copy.hpp"

#include <unistd.h>

#include <array>
#include <thread>

#include "copy/attributes.hpp"
#include "copy/checksum.hpp"
#include "copy/contents.hpp"
#include "copy/replacement.hpp"
#include "sys/file_time.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kTries = 3;
// Asking the file server about a smaller file again would add a third to the cost of copying it.
constexpr uint64_t kOneRead = 256U << 10U;

}  // namespace

mode_t denied_beside(const Result<FileInfo>& occupant) {
  if (!occupant || !occupant->is_regular()) return 0;
  return (~occupant->mode & (S_IRWXG | S_IRWXO)) | (occupant->group == getegid() ? 0 : S_IRWXG);
}

std::string FileCopier::temporary_name(std::string_view subject) const {
  return text("{}{}-{}", kTemporaryPrefix, options_.token,
              digest(path_below(options_.source_root, subject).value_or(subject)));
}

Result<Fd> open_source(const Dir& from, const Entry& entry, Access access) {
  // The file may have become a FIFO since it was listed.
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  auto source = from.open_file(entry.name, flags);
  if (!source && source.error().code == EWOULDBLOCK) {  // a lease is being broken
    return from.open_file(entry.name, O_RDONLY | O_NOFOLLOW);
  }
  if (source || source.error().code != EACCES || access != Access::force) return source;
  fchmodat(from.fd(), entry.name.c_str(), entry.info.permissions() | S_IRUSR, 0);
  source = from.open_file(entry.name, flags);
  fchmodat(from.fd(), entry.name.c_str(), entry.info.permissions(), 0);
  return source;
}

Result<FileInfo> FileCopier::fill(const Fd& source, const Folder& folder, Entry& entry, Fd& copy,
                                  Fsync sync, bool keeps_mode, mode_t denied) const {
  const std::string from = folder.source_of(entry);
  const std::string to = folder.destination_of(entry);
  const bool must_be_still = options_.must_be_still && options_.must_be_still(folder, entry);
  const FileInfo listed = entry.info;
  std::optional<BlockSums> blocks;
  for (int tries = 1;; ++tries) {
    entry.info = TRY(info_of(source.get(), from));
    if (!entry.info.is_regular()) return fail("cannot copy {}: it is no longer a file", from);
    const bool is_racy = (options_.must_be_still || options_.one_version) &&
                         TRY(changes_within_tick(source, from, entry.info));
    // A writer who comes after this look changes the file's times. One who is there may not.
    blocks.reset();
    if (options_.must_be_still && (is_racy || is_being_written(source)))
      blocks.emplace(blocks_in(entry.info.size));
    entry.sum = TRY(copy_contents(
        {source.get(), from}, entry.info, {copy.get(), to}, meter_,
        {options_.threads, options_.safety == Safety::durable,
         options_.sums || options_.one_version, options_.frugal, blocks ? &*blocks : nullptr}));
    const bool must_compare = is_racy && options_.one_version;
    if (must_compare) outlast_tick(entry.info);
    const bool must_ask = must_compare || (options_.one_version && entry.info.size > kOneRead);
    const FileInfo after =
        TRY(must_ask ? fresh_info_of(source.get(), from) : info_of(source.get(), from));
    if (must_be_still && (after.size != listed.size || after.modified != listed.modified)) {
      return Failure(Error{text("{} changed while it was copied", from), EAGAIN});
    }
    if (must_be_still || (!must_compare && after.same_version(entry.info))) break;
    // A file that is open, or only grows, is not worth another try: its times show next time.
    if (blocks) break;
    if ((after.size > entry.info.size || (must_compare && after.size == entry.info.size)) &&
        (!options_.one_version ||
         checksum_of(source.get(), from, 0, entry.info.size) == entry.sum)) {
      break;
    }
    if (tries == kTries && options_.one_version)
      return fail("{} kept changing while it was copied", from);
    if (tries == kTries) break;
    if (ftruncate(copy.get(), 0) != 0) return cannot("write", to);
    if (options_.one_version) std::this_thread::sleep_for(200ms);  // for its writer to finish
  }
  FileInfo wanted = entry.info;
  wanted.modified -= options_.backdate;
  // A chmod since the listing is on purpose, and the entry will say that it has been sent.
  wanted.mode = keeps_mode || wanted.mode != listed.mode ? wanted.mode | folder.granted : 0;
  const FileInfo written = TRY(keep_attributes(copy.get(), to, wanted, options_.denied | denied));
  if (sync == Fsync::now && fsync(copy.get()) != 0 && errno != EINVAL) return cannot("write", to);
  TRY(copy.close(to));
  // What another writes to the copy while the job runs must give it another time.
  if (options_.must_be_still) outlast_tick(written.modified, tick_of(written.changed));
  if (blocks && options_.on_open_source) options_.on_open_source(folder, entry, *blocks);
  if (options_.on_written) options_.on_written(folder, entry, written);
  return written;
}

Result<FileInfo> FileCopier::write(const Dir& from, const Folder& folder, Entry& entry,
                                   const Dir& to, const std::string& name, Fsync sync,
                                   mode_t denied, const std::string& older) const {
  if (entry.info.is_link()) {
    std::string target = TRY(from.read_link(entry.name));
    if (options_.relink) target = options_.relink(folder, target);
    const auto made = to.make_link(name, target);
    if (!made) return cannot("create", folder.destination_of(entry), made.error().code);
    keep_link_time(to, name, entry.info);
    const FileInfo written = TRY(to.info(name));
    if (options_.on_written) options_.on_written(folder, entry, written);
    return written;
  }
  if (!options_.spent.empty() && path_below(options_.spent, folder.source) &&
      from.link(entry.name, to, name)) {
    entry.info = TRY(from.fresh_info(entry.name));
    return entry.info;
  }
  const Fd source = TRY(open_source(from, entry, options_.access));
  const auto rights = options_.rights ? std::optional(options_.rights(folder)) : std::nullopt;
  const std::string acl = rights && rights->is_at_home ? acl_of(source.get()) : "";
  const bool is_plain =
      rights && !rights->is_input && acl.empty() && has_plain_mode(entry.info, *rights);
  const mode_t plain = (entry.info.mode & S_IXUSR) != 0 ? 0777 : 0666;
  const mode_t mode = (is_plain ? plain : (entry.info.mode & 0777U) | S_IWUSR) & ~denied;
  auto copy = older.empty() ? to.open_file(name, O_WRONLY | O_CREAT | O_EXCL, mode)
                            : create_replacement(to, name, mode, older);
  if (!copy) return cannot("create", folder.destination_of(entry), copy.error().code);
  if (rights && rights->is_at_home) keep_group(copy->get(), entry.info);
  if (!acl.empty() || (rights && rights->is_input)) set_acl(copy->get(), acl);
  auto written = fill(source, folder, entry, *copy, sync, !is_plain, denied);
  if (!written) {
    *copy = Fd();  // NFS would keep an open file under another name
    best_effort(to.remove_file(name));
  }
  return written;
}

Result<std::optional<Aside>> FileCopier::set_aside(
    const Dir& from, const Folder& folder, Entry& entry, const Dir& to,
    const std::function<void(const Copied&)>& done) const {
  const std::string& name = folder.name_for(entry);
  // What goes beside its own name clears what an earlier try at that name left.
  const std::string temporary = temporary_name(join_path(
      folder.known_path(entry), name == entry.name + options_.suffix ? entry.name : name));
  const auto there = to.remembered_info(name);
  const auto differs_in_rights = [&] {
    if (!options_.rights || !options_.rights(folder).is_at_home) return false;
    if (entry.info.group != getegid() && entry.info.group != there->group) return true;
    const auto source = from.open_file(entry.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    const auto copy = to.open_file(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    const std::string acl = source ? acl_of(source->get()) : "";
    return !acl.empty() && (!copy || acl != acl_of(copy->get()));
  };
  // This spares a second try the writing, and the quota, for what the first one delivered.
  if (there && there->is_regular() && has_time(*there, entry.info.modified) && !options_.sums &&
      there->mode == entry.info.mode && !differs_in_rights() &&
      same_contents(from, entry.name, to, name) &&
      to.info(name).value_or(FileInfo{}).same_version(*there)) {
    best_effort(to.remove_file(temporary));
    done({folder, entry, *there, "", to.path()});
    return std::nullopt;
  }
  const Fsync sync = options_.safety == Safety::durable ? Fsync::now : Fsync::not_here;
  // Whoever settles a clash gives the copy its rights.
  const mode_t denied = options_.on_clash ? denied_beside(there) : 0;
  const std::string older = there && there->is_regular() ? to.path_of(name) : "";
  auto written = write(from, folder, entry, to, temporary, sync, denied, older);
  if (!written && written.error().code == EEXIST && to.remove_file(temporary)) {
    written = write(from, folder, entry, to, temporary, sync, denied, older);
  }
  if (!written) return Failure(written.error());
  return Aside{temporary, *written, there ? std::optional(*there) : std::nullopt};
}

Result<> FileCopier::place(const Arrival& arrival,
                           const std::function<void(const Copied&)>& done) const {
  const auto& [holder, temporary, directory, name, folder, entry, written, occupant] = arrival;
  const auto settle = [&]() -> Result<std::string> {
    if (!options_.on_clash) {
      TRY(arrival.holder.rename(arrival.temporary, arrival.directory, arrival.name));
      return arrival.name;
    }
    if (arrival.occupant) return options_.on_clash(arrival);
    const auto placed =
        arrival.holder.rename_new(arrival.temporary, arrival.directory, arrival.name);
    if (placed) return arrival.name;
    if (placed.error().code != EEXIST) return Failure(placed.error());
    return options_.on_clash(arrival);
  };
  const auto landed = settle();
  if (!landed || landed->empty()) best_effort(holder.remove_file(temporary));
  if (!landed) return Failure(landed.error());
  // Renaming changes the ctime, by which a staged input is later known to be untouched.
  const bool look_again = options_.safety != Safety::durable || landed->empty();
  const std::string& final_name = landed->empty() ? name : *landed;
  done({folder, entry, look_again ? directory.info(final_name).value_or(written) : written, *landed,
        directory.path()});
  return {};
}

}  // namespace stagehand
