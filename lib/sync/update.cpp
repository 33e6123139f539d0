#include "sync/update.hpp"

#include <unistd.h>

#include "copy/attributes.hpp"
#include "copy/file_copy.hpp"
#include "sync/blocks.hpp"
#include "sync/name_lock.hpp"
#include "sync/scan.hpp"
#include "sys/file_time.hpp"
#include "sys/lease.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Each piece has the lock to itself, and ends a line if it can.
constexpr uint64_t kPiece = 4U << 20U;
// An append fills the holes that a whole copy would keep.
constexpr uint64_t kMostSparseGrowth = 64U << 20U;

class Updater {
 public:
  Updater(Pair& pair, IndexEntry& entry, const Folder& folder, Entry& file, const Updating& how,
          Meter& meter)
      : pair_(pair),
        entry_(entry),
        folder_(folder),
        file_(file),
        info_(file.info),
        how_(how),
        meter_(meter),
        from_(folder.source_of(file)),
        to_(pair.remote_path(entry)) {}

  Result<Updated> run() {
    source_ = TRY(open_source(TRY(Dir::open(folder_.source)), file_, Access::force));
    info_ = TRY(info_of(source_.get(), from_));
    is_open_ = pair_.owner.is_running &&
               (TRY(changes_within_tick(source_, from_, info_)) || is_being_written(source_));
    if (entry_.has(IndexEntry::kAppending)) TRY(settle_last_try());
    if (!may_update(entry_, info_)) return Updated::no;
    const auto local = compare();
    if (!local)
      return local.error().code == EAGAIN ? Result<Updated>(Updated::no) : Failure(local.error());
    if (*local == Change::changed && dirty_.empty()) return Updated::no;
    if (*local == Change::same) return confirm();
    if (*local == Change::mode || *local == Change::touched) return update_attributes(*local);
    const auto directory = TRY(if_present(Dir::open(std::string(parent_path(to_)))));
    if (!directory) return Updated::no;
    auto updated = update_contents(*directory);
    if (is_open_ || updated != Updated::done) store_block_sums(pair_, entry_, sums_);
    return updated;
  }

 private:
  [[nodiscard]] uint64_t sent() const { return entry_.local.size; }

  [[nodiscard]] Result<std::string> read(const Fd& file, uint64_t offset, uint64_t most) const {
    std::string bytes(most, '\0');
    bytes.resize(TRY(read_at(file.get(), bytes, offset, from_)));
    return bytes;
  }

  [[nodiscard]] Result<std::string> read_local(uint64_t offset, uint64_t length) const {
    if (meter_.stopped()) return cannot("copy", from_, ECANCELED);
    std::string bytes = TRY(read(source_, offset, length));
    if (bytes.size() == length) return bytes;
    return Failure(Error{text("{} changed while it was copied", from_), EAGAIN});
  }

  // As far as it was sent.
  Result<std::string> read_block(size_t block) {
    const uint64_t start = block * kSumBlock;
    std::string bytes = TRY(read_local(start, std::min<uint64_t>(kSumBlock, sent() - start)));
    if (bytes.size() < kSumBlock) tail_ = bytes;
    return bytes;
  }

  // A file that has `changed` can be patched if this leaves blocks in dirty_.
  Result<Change> compare() {
    const auto stored =
        entry_.has(IndexEntry::kOpen) ? stored_block_sums(pair_, entry_) : std::nullopt;
    sums_ = stored.value_or(BlockSums(blocks_in(sent())));
    const bool is_quick =
        how_.is_quick && stored && is_open_ && sent() > kPiece && info_.size > sent();
    for (size_t block = 0; block < sums_.size(); ++block) {
      if (is_quick && block == 1) block = sums_.size() - 1;
      const uint64_t sum = checksum_of(TRY(read_block(block)), block * kSumBlock);
      if (stored && sum != sums_[block]) dirty_.push_back(block);
      if (!stored) sums_[block] = sum;
    }
    const bool is_intact = dirty_.empty() && total_of(sums_) == entry_.sum;
    // A file that was mostly written anew had better appear at once.
    if (2 * dirty_.size() > sums_.size() || rule_.keeps_older) dirty_.clear();
    if (!is_intact) return Change::changed;
    if (info_.size > sent() || !entry_.remote.exists()) return Change::grew;
    if (info_.modified != entry_.local.modified) return Change::touched;
    const bool lacks_time = entry_.has(IndexEntry::kBackdated) && how_.backdate == 0;
    return !lacks_time && has_local_stamp(entry_, info_) ? Change::same : Change::mode;
  }

  // The ends agree up to `local`'s size.
  void enter(const Stamp& local) {
    if (!is_open_ && local.modified != 0) {
      forget_block_sums(pair_, entry_);
      entry_.set(IndexEntry::kOpen, false);
    }
    if (is_open_) entry_.set(IndexEntry::kOpen);
    entry_.local = local;
    entry_.sum = total_of(sums_);
    entry_.next_size = entry_.next_sum = 0;
    entry_.set(IndexEntry::kInput | IndexEntry::kDeleted | IndexEntry::kMoved, false);
    pair_.index.put(entry_);
  }

  // Part of the way: the next look must not take the local file for sent.
  void enter_progress(uint64_t size, const FileInfo& there) {
    entry_.remote = Stamp::of(there);
    enter({.size = size, .identity = Stamp::identity_of(info_), .mode = entry_.local.mode});
    best_effort(pair_.index.flush(Durability::synced));
  }

  // False if it cannot be stored, as on a full disk.
  bool enter_intent(IndexEntry::Flag flag, const FileInfo& there, std::string_view piece = "") {
    IndexEntry intent = entry_;
    intent.local.identity = Stamp::identity_of(info_);
    intent.remote = Stamp::of(there);
    intent.next_size = piece.size();
    intent.next_sum = checksum_of(piece, 0);
    pair_.index.put(intent.set(flag));
    if (pair_.index.flush(Durability::synced)) return true;
    pair_.index.put(entry_);
    return false;
  }

  Result<Updated> confirm() {
    const Change remote =
        rule_.resends ? remote_change(entry_, to_, look_at_remote(to_)) : Change::same;
    if (reconcile(Change::same, remote, rule_).action != Action::nothing) return Updated::no;
    enter(Stamp::of(info_));
    return Updated::unchanged;
  }

  Result<Updated> update_attributes(Change local) {
    if (entry_.local.modified == 0)
      NameLock::clear_own(to_, pair_.owner.token);  // of a killed append
    const auto there = look_at_remote(to_);
    const Change remote = remote_change(entry_, to_, there);
    if (remote == Change::unknown) return cannot("read", to_, there ? EIO : there.error().code);
    const bool is_shared = remote == Change::grew && rule_.merges;
    if (reconcile(local, remote, rule_).action != Action::set_attributes ||
        (!rule_.is_exclusive && remote != Change::same && remote != Change::mode &&
         remote != Change::touched && !is_shared))
      return Updated::no;
    first_remote_ = remote;
    const auto twin = open_file(to_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!twin || !(*there)->is_regular() || ((*there)->owner != geteuid() && !is_shared))
      return Updated::no;
    const bool is_as_sent = remote != Change::changed && remote != Change::grew;
    TRY(finish(*twin, **there, is_as_sent));
    return Updated::done;
  }

  Result<Updated> update_contents(const Dir& directory) {
    if (info_.has_other_names || (info_.sparse && info_.size - sent() > kMostSparseGrowth))
      return Updated::no;
    const std::string name(base_name(to_));
    for (;;) {
      std::optional<NameLock> lock(std::in_place, directory, name, pair_.owner.token,
                                   NameLock::Purpose::append);
      if (!lock->is_held()) return fail("{} is being written by another job", to_);
      // Only a file that the job was not given is made.
      const auto twin = directory.open_file(
          name, O_RDWR | O_APPEND | O_NONBLOCK | (entry_.remote.exists() ? 0 : O_CREAT),
          is_plain() ? 0666 : info_.permissions() | S_IWUSR);
      if (!twin) {
        // Once lines have been merged, the whole file would repeat them.
        const int code = twin.error().code;
        const bool is_closed = (code == EACCES || code == EISDIR || code == ETXTBSY) &&
                               !entry_.has(IndexEntry::kShared);
        return code == ENOENT || is_closed ? Result<Updated>(Updated::no) : Failure(twin.error());
      }
      FileInfo there = TRY(fresh_info_of(twin->get(), to_));

      const Action action = TRY(decide(there));
      if (action != Action::append && action != Action::merge) return Updated::no;
      if (action == Action::merge) {
        if (const auto verdict = TRY(prepare_merge(*twin, there))) return *verdict;
      } else if (is_chmodded()) {
        fchmod(twin->get(), (there.mode & info_.permissions()) | S_IWUSR);
      }
      // A header that counts what follows it is patched last.
      if (!dirty_.empty() && dirty_.back() + 1 == sums_.size() &&
          !TRY(patch(there, dirty_.size() - 1)))
        return Updated::no;
      if (!TRY(append_piece(*lock, *twin, there))) return Updated::no;
      if (sent() < info_.size) continue;
      if (!dirty_.empty() && !TRY(patch(there, 0))) return Updated::no;
      lock.reset();  // after the last entry, no later pass would come to remove it
      TRY(finish(*twin, there, !entry_.has(IndexEntry::kShared)));
      return Updated::done;
    }
  }

  Result<Action> decide(const FileInfo& there) {
    if (!there.is_regular()) return Action::keep_both;
    if (!entry_.remote.exists()) entry_.remote.mode = there.mode;
    const Change remote = remote_change(entry_, to_, there);
    if (remote == Change::unknown) return cannot("read", to_, EIO);
    first_remote_ = first_remote_.value_or(remote);
    Rule rule = rule_;
    rule.merges = rule.merges && how_.may_merge && dirty_.empty();
    const Action action = reconcile(Change::grew, remote, rule).action;
    // Another name of the remote file may be a kept version.
    const bool is_alone = there.size == sent() && (!there.has_other_names || !rule.is_exclusive);
    return action == Action::append && !is_alone ? Action::send : action;
  }

  [[nodiscard]] bool ends_a_line(const Fd& file, uint64_t size) const {
    return size == 0 || read(file, size - 1, 1) == "\n";
  }

  // Others' bytes can be mixed with the job's only as whole lines. Gives nothing to go on.
  Result<std::optional<Updated>> prepare_merge(const Fd& twin, const FileInfo& there) {
    const bool is_whole = ends_a_line(source_, info_.size);
    if (how_.is_provisional && !is_whole) return Updated::not_yet;
    if (!entry_.has(IndexEntry::kAppendOnly) && TRY(has_equal_addition(twin, there))) {
      while (sent() < info_.size) count_as_sent(TRY(next_piece()));
      entry_.remote = Stamp::of(there);
      entry_.set(IndexEntry::kDisposable, false);
      enter(Stamp::of(info_));
      pair_.note(
          text("warning: this job and another added the same lines to {}, which may be one longer "
               "rewrite, so they are kept once; to keep both, append with >> in the script",
               to_));
      return Updated::done;
    }
    if (entry_.has(IndexEntry::kShared)) return std::nullopt;
    if (!is_whole || !ends_a_line(source_, sent()) || !ends_a_line(twin, there.size))
      return Updated::no;
    share();
    return std::nullopt;
  }

  void share() {
    if (entry_.has(IndexEntry::kShared)) return;
    entry_.common_size = sent();
    entry_.common_sum = entry_.sum;
    entry_.set(IndexEntry::kShared).set(IndexEntry::kDisposable, false);
  }

  Result<bool> has_equal_addition(const Fd& twin, const FileInfo& there) const {
    const uint64_t theirs = entry_.remote.size;
    const uint64_t added = info_.size - sent();
    if (added == 0 || there.size != theirs + added) return false;
    for (uint64_t at = 0; at < added; at += kPiece) {
      const uint64_t length = std::min(kPiece, added - at);
      if (TRY(read_local(sent() + at, length)) != TRY(read(twin, theirs + at, length)))
        return false;
    }
    return true;
  }

  [[nodiscard]] Result<std::string> next_piece() const {
    const uint64_t left = info_.size - sent();
    std::string piece = TRY(read_local(sent(), std::min(left, kPiece)));
    if (const size_t end = piece.rfind('\n'); left > kPiece && end != std::string::npos)
      piece.resize(end + 1);
    return piece;
  }

  // The sums are of these very bytes, whatever the local file has by now.
  void count_as_sent(std::string_view bytes) {
    const uint64_t start = sent() - tail_.size();
    tail_ += bytes;
    sums_.resize(start / kSumBlock);
    sums_.resize(blocks_in(start + tail_.size()));
    add_block_sums(sums_, tail_, start);
    entry_.local.size += bytes.size();
    tail_.erase(0, tail_.size() - sent() % kSumBlock);
  }

  // What arrived lies between its offset and where the file ended when the lock was taken from it.
  Result<> settle_last_try() {
    const auto directory = TRY(if_present(Dir::open(std::string(parent_path(to_)))));
    const std::string name(base_name(to_));
    entry_.set(IndexEntry::kAppending, false);
    if (!directory) return {};
    const NameLock lock(*directory, name, pair_.owner.token, NameLock::Purpose::append);
    const auto twin = TRY(if_present(directory->open_file(name, O_RDONLY | O_NONBLOCK)));
    if (!twin) return {};
    const FileInfo there = TRY(fresh_info_of(twin->get(), to_));
    const uint64_t offset = entry_.remote.size;
    const uint64_t end = std::max(lock.size_at_takeover().value_or(there.size), offset);
    std::string found = TRY(read(*twin, offset, std::min(end - offset, entry_.next_size)));
    // The job may have gone back to those bytes since.
    if (checksum_of(found, 0) != entry_.next_sum &&
        TRY(read(source_, sent(), found.size())) != found)
      found.clear();
    const uint64_t page = sent() / kPage * kPage;
    const std::string tail =
        TRY(read(entry_.has(IndexEntry::kShared) ? source_ : *twin, page, sent() - page));
    entry_.sum += checksum_of(tail + found, page) - checksum_of(tail, page);
    entry_.local = {sent() + found.size(), 0, 0, entry_.local.identity, entry_.local.mode};
    // With no time in the remote stamp, the contents are compared.
    entry_.remote = {.size = offset + found.size(), .mode = there.mode};
    pair_.index.put(entry_);
    TRY(pair_.index.flush(Durability::synced));
    lock.forget_takeover();
    return {};
  }

  Result<> sync(const Fd& twin) const {
    if (fsync(twin.get()) != 0 && errno != EINVAL) return cannot("write", to_);
    // Some servers tell of a full quota only at a close.
    return Fd(dup(twin.get())).close(to_);
  }

  Result<bool> append_piece(const NameLock& lock, const Fd& twin, FileInfo& there) {
    lock.forget_takeover();
    const std::string piece = TRY(next_piece());
    if (piece.empty()) return true;
    if (!enter_intent(IndexEntry::kAppending, there, piece)) return false;
    if (!lock.is_held()) return fail("{} is being written by another job", to_);
    const auto written = write_all(twin.get(), piece, to_).and_then([&] { return sync(twin); });
    if (!written) return undo(twin, there, piece, written.error());
    meter_.moved(piece.size());
    count_as_sent(piece);
    const uint64_t size = there.size + piece.size();
    there = TRY(info_of(twin.get(), to_));
    there.size = size;  // what one who takes no lock has added meanwhile shows as a change
    enter_progress(sent(), there);
    return true;
  }

  // The old file stays intact, unless one who takes no lock has written after us.
  Failure undo(const Fd& twin, const FileInfo& before, const std::string& piece,
               const Error& error) {
    const auto found = read(twin, before.size, piece.size() + 1);
    if (found && piece.starts_with(*found) &&
        ftruncate(twin.get(), static_cast<off_t>(before.size)) == 0)
      enter_progress(sent(), {.size = entry_.remote.size, .mode = before.mode});
    return Failure(error);
  }

  // From the end of the file, until that many blocks are left.
  Result<bool> patch(FileInfo& there, size_t left) {
    // Not every file system lets an open file stop appending.
    const Fd twin = TRY(open_file(to_, O_WRONLY | O_NONBLOCK));
    if (!TRY(info_of(twin.get(), to_)).same_file(there)) return fail("{} was replaced", to_);
    if (!enter_intent(IndexEntry::kPatching, there)) return false;
    Result<std::string> bytes;
    for (; dirty_.size() > left && (bytes = read_block(dirty_.back())); dirty_.pop_back()) {
      const uint64_t offset = dirty_.back() * kSumBlock;
      lseek(twin.get(), static_cast<off_t>(offset), SEEK_SET);
      TRY(write_all(twin.get(), *bytes, to_));
      sums_[dirty_.back()] = checksum_of(*bytes, offset);
      meter_.moved(bytes->size());
      if (dirty_.size() % (kPiece / kSumBlock) == 0) TRY(sync(twin));
    }
    TRY(sync(twin));
    there = TRY(info_of(twin.get(), to_));
    enter_progress(sent(), there);
    return bytes.map([](const std::string&) { return true; });
  }

  // Whether the job left its mode to the umask, so that its directory may decide.
  [[nodiscard]] bool is_plain() const {
    return info_.permissions() == (0666U & ~pair_.owner.umask);
  }
  [[nodiscard]] bool is_chmodded() const { return entry_.local.mode != info_.mode; }

  // A remote file with others' contents keeps its time, and its stamp goes on showing them.
  Result<> finish(const Fd& twin, const FileInfo& there, bool is_as_sent) {
    const uint64_t rights = rights_of(source_, info_);
    if (there.owner == geteuid()) {
      if (has_new_rights(entry_, rights, first_remote_.value_or(Change::same))) {
        keep_group(twin.get(), info_);
        if (const std::string acl = acl_of(source_.get()); !acl.empty()) set_acl(twin.get(), acl);
      }
      // The job may close a file that it shares and never saw, but not open it to others.
      const bool is_unseen = entry_.has(IndexEntry::kShared) && entry_.has(IndexEntry::kUnseen);
      if (is_chmodded() &&
          fchmod(twin.get(), info_.permissions() & (is_unseen ? there.mode : 07777U)) != 0 &&
          errno != EPERM && errno != EOPNOTSUPP)
        return cannot("write", to_);
    }
    if (is_as_sent) {
      const FileInfo time_only{.modified = info_.modified - how_.backdate};
      entry_.remote = Stamp::of(TRY(has_time(there, time_only.modified)
                                        ? info_of(twin.get(), to_)
                                        : keep_attributes(twin.get(), to_, time_only, 0)));
      entry_.remote.size = sent();
    }
    entry_.rights = rights;
    entry_.set(IndexEntry::kBackdated, is_as_sent && how_.backdate != 0);
    enter(Stamp::of(info_));
    return {};
  }

  Pair& pair_;
  IndexEntry& entry_;
  const Folder& folder_;
  const Entry& file_;
  FileInfo& info_;
  const Updating& how_;
  Meter& meter_;
  std::string from_;
  std::string to_;
  const Rule rule_ = pair_.rule_now(entry_);
  Fd source_;
  bool is_open_ = false;
  std::optional<Change> first_remote_;  // before anything was written
  BlockSums sums_;                      // of what the remote file has got
  std::string tail_;                    // its last block, unless that is full
  std::vector<size_t> dirty_;           // blocks that differ in the local file
};

}  // namespace

bool may_update(const IndexEntry& base, const FileInfo& info) {
  if (!info.is_regular() || !base.local.has_kind_of(info) || !base.has(IndexEntry::kSummed) ||
      base.has(IndexEntry::kPatching) || base.next_modified != 0)
    return false;
  if (base.has(IndexEntry::kAppending)) return true;
  if (info.size < base.local.size) return false;
  // Once some lines have gone among others', the whole file would repeat them.
  if (base.has(IndexEntry::kShared)) return true;
  if (!base.remote.exists()) return base.has(IndexEntry::kAppendOnly);
  return base.local.identity == Stamp::identity_of(info);
}

Result<Updated> update_remote(Pair& pair, IndexEntry& base, const Folder& folder, Entry& file,
                              const Updating& how, Meter& meter) {
  return Updater(pair, base, folder, file, how, meter).run();
}

}  // namespace stagehand
