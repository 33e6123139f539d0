#include "stage/results/append.hpp"

#include <unistd.h>

#include <algorithm>

#include "copy/attributes.hpp"
#include "copy/checksum.hpp"
#include "copy/file_copy.hpp"
#include "sync/name_lock.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Each piece has the lock to itself, and ends a line if it can.
constexpr uint64_t kPiece = 4U << 20U;
// Trajectories count their frames in a header, which changes as they grow.
constexpr uint64_t kHead = 64U << 10U;
constexpr uint64_t kSamples = 32;

class Appender {
 public:
  explicit Appender(const Appending& file)
      : file_(file),
        from_(file.folder.source_of(file.entry)),
        to_(file.folder.destination_of(file.entry)),
        target_(file.folder.name_for(file.entry)) {}

  Result<Appended> run() {
    const auto start = file_.baselines.latest_whole(file_.name);
    const auto directory = Dir::open(file_.folder.destination);
    if (!start || !directory) return Appended::nothing;
    sent_ = *file_.baselines.latest(file_.name);
    source_ = TRY(open_source(TRY(Dir::open(file_.folder.source)), file_.entry, Access::force));
    const FileInfo& info = file_.entry.info = TRY(info_of(source_.get(), from_));
    if (!has_only_grown(*directory)) return Appended::nothing;
    for (bool is_first = true; is_first || sent_.size < info.size; is_first = false) {
      if (file_.meter.stopped()) return cannot("copy", from_, ECANCELED);
      const NameLock lock(*directory, target_, file_.token, NameLock::Purpose::append);
      if (!lock.is_held()) return fail("{} is being written by another job", to_);
      // Only a file that the job was not given is made.
      const int making = sent_.inode == 0 && sent_.size == 0 ? O_CREAT : 0;
      const mode_t mode = is_plain() ? 0666 : info.permissions() | S_IWUSR;
      auto twin = directory->open_file(target_, O_RDWR | O_APPEND | O_NONBLOCK | making, mode);
      // Once a part has gone, the whole would repeat it.
      if (!twin && !sent_.is_whole() && twin.error().code != ENOENT) return Failure(twin.error());
      if (!twin) return Appended::nothing;
      FileInfo there = TRY(fresh_info_of(twin->get(), to_));
      if (sent_.kind == Baseline::Kind::appending) TRY(settle_last_try(lock, *twin, there));
      const bool is_shared = there.size > sent_.size;
      if (is_shared && (!file_.may_share || !new_head_.empty())) return Appended::nothing;
      if (is_shared && file_.is_provisional && !ends_a_line(source_, info.size))
        return Appended::not_yet;
      if (is_first && !continues(*start, *twin, there)) return Appended::nothing;
      if (!TRY(append_piece(lock, *twin, there))) return Appended::nothing;
      if (sent_.size == info.size) TRY(finish(*twin, there));
    }
    return Appended::all;
  }

 private:
  // Whether the job left its mode to the umask, so that its directory may decide.
  [[nodiscard]] bool is_plain() const {
    return file_.entry.info.permissions() == (0666U & ~file_.umask);
  }

  [[nodiscard]] Result<std::string> read(const Fd& file, uint64_t offset, uint64_t most) const {
    std::string bytes(most, '\0');
    bytes.resize(TRY(read_at(file.get(), bytes, offset, from_)));
    return bytes;
  }

  [[nodiscard]] bool is_known(const FileInfo& there) const {
    return file_.manifest.knows(fact::read(normal_path(to_), there)) ||
           file_.manifest.knows(fact::wrote(file_.name, to_, there));
  }

  [[nodiscard]] bool samples_agree(const Fd& twin) const {
    const auto agree = [&](uint64_t offset, uint64_t length) {
      return read(source_, offset, length).value_or("a") ==
             read(twin, offset, length).value_or("b");
    };
    posix_fadvise(twin.get(), 0, 0, POSIX_FADV_RANDOM);
    // Other places each time.
    const uint64_t stride = (sent_.size - 2 * kHead) / kSamples;
    for (uint64_t i = 0; i < kSamples; ++i) {
      if (!agree((kHead + i * stride + sent_.sum % stride) / kPage * kPage, kPage)) return false;
    }
    return agree(sent_.size - kHead, kHead);
  }

  // Whether what has been sent is still the start of the file, but for a large file's header.
  bool has_only_grown(const Dir& directory) {
    const FileInfo& info = file_.entry.info;
    if (info.size < sent_.size) return false;
    const auto twin =
        sent_.size > kPiece ? directory.open_file(target_, O_RDONLY | O_NONBLOCK) : fail("small");
    const auto there = twin ? fresh_info_of(twin->get(), to_) : Failure(twin.error());
    if (!there || there->size != sent_.size || !is_known(*there))
      return checksum_of(source_.get(), from_, 0, sent_.size) == sent_.sum;
    const std::string head = read(source_, 0, kHead).value_or("");
    const std::string old_head = read(*twin, 0, kHead).value_or("");
    if (head.size() != kHead || old_head.size() != kHead) return false;
    if (head != old_head) new_head_ = head;
    head_change_ = checksum_of(head, 0) - checksum_of(old_head, 0);
    const bool samples = file_.may_sample && sent_.size > kCheapToCheck && info.size > sent_.size &&
                         !file_.manifest.knows(fact::rewritten(file_.name));
    if (samples) return samples_agree(*twin);
    if (checksum_of(source_.get(), from_, kHead, sent_.size) ==
        sent_.sum - checksum_of(old_head, 0))
      return true;
    // One that was cut back and written on, as at a restart, differs at its end.
    if (read(source_, sent_.size - kPage, kPage).value_or("a") ==
        read(*twin, sent_.size - kPage, kPage).value_or("b"))
      file_.manifest.add(fact::rewritten(file_.name));
    return false;
  }

  [[nodiscard]] Result<std::string> next_piece() const {
    const uint64_t left = file_.entry.info.size - sent_.size;
    std::string piece = TRY(read(source_, sent_.size, std::min(left, kPiece)));
    if (piece.size() < std::min(left, kPiece)) return fail("{} changed while it was copied", from_);
    if (const size_t end = piece.rfind('\n'); left > kPiece && end != std::string::npos)
      piece.resize(end + 1);
    return piece;
  }

  Result<> advance(uint64_t bytes) {
    const uint64_t page = sent_.size / kPage * kPage;
    sent_.sum -= TRY(checksum_of(source_.get(), from_, page, sent_.size));
    sent_.size += bytes;
    sent_.sum += TRY(checksum_of(source_.get(), from_, page, sent_.size));
    sent_.kind = Baseline::Kind::appended;
    file_.baselines.add(sent_);
    best_effort(file_.baselines.flush(true));
    return {};
  }

  // What arrived lies between its offset and where the file ended when the lock was taken from it.
  Result<> settle_last_try(const NameLock& lock, const Fd& twin, const FileInfo& there) {
    const uint64_t end =
        std::max<uint64_t>(lock.size_at_takeover().value_or(there.size), sent_.offset);
    const std::string piece = TRY(next_piece());
    const std::string found =
        TRY(read(twin, sent_.offset, std::min<uint64_t>(end - sent_.offset, piece.size())));
    return advance(piece.starts_with(found) ? found.size() : 0);
  }

  [[nodiscard]] bool ends_a_line(const Fd& file, uint64_t size) const {
    return size == 0 || read(file, size - 1, 1) == "\n";
  }

  // Others' bytes can be mixed with the job's only as whole lines.
  [[nodiscard]] bool continues(const Baseline& start, const Fd& twin, const FileInfo& there) const {
    if (!there.is_regular() || there.size < sent_.size) return false;
    if (there.size > sent_.size && sent_.is_whole() &&
        !(ends_a_line(source_, start.size) && ends_a_line(source_, file_.entry.info.size) &&
          ends_a_line(twin, there.size))) {
      return false;
    }
    // A large one that still has its size and time is spared the reading.
    return (is_known(there) && sent_.size > kPiece) ||
           checksum_of(twin.get(), to_, 0, start.size) == start.sum;
  }

  // False if the try cannot be entered first, as on a full disk.
  Result<bool> append_piece(const NameLock& lock, const Fd& twin, FileInfo& there) {
    lock.forget_takeover();
    const std::string piece = TRY(next_piece());
    if (piece.empty()) return true;
    Baseline intent = sent_;
    intent.kind = Baseline::Kind::appending;
    intent.offset = there.size;
    file_.baselines.add(intent);
    if (!file_.baselines.flush(true)) return false;
    if (!lock.is_held()) return fail("{} is being written by another job", to_);
    auto written = write_all(twin.get(), piece, to_);
    if (written && fsync(twin.get()) != 0 && errno != EINVAL) written = cannot("write", to_);
    // Some servers tell of a full quota only at a close.
    if (written) written = Fd(dup(twin.get())).close(to_);
    if (!written) return undo(twin, there, piece, written.error());
    there.size += piece.size();
    file_.meter.moved(piece.size());
    TRY(advance(piece.size()));
    // If this is cut short, the file is still known as ours.
    if (there.size == sent_.size && sent_.size < file_.entry.info.size)
      file_.manifest.add(fact::wrote(file_.name, to_, TRY(info_of(twin.get(), to_))));
    return true;
  }

  // The old file stays intact, unless one who takes no lock has written after us.
  Failure undo(const Fd& twin, const FileInfo& before, const std::string& piece,
               const Error& error) {
    const auto found = read(twin, before.size, piece.size() + 1);
    if (found && piece.starts_with(*found) &&
        ftruncate(twin.get(), static_cast<off_t>(before.size)) == 0) {
      file_.baselines.add(sent_);
      best_effort(file_.baselines.flush(true));
    }
    return Failure(error);
  }

  // With nobody else's lines in it, it is the job's file, and may later be replaced as that.
  Result<> finish(const Fd& twin, const FileInfo& there) {
    const FileInfo& info = file_.entry.info;
    if (there.size != info.size) return {};
    if (!new_head_.empty()) {
      // Not every file system lets an open file stop appending.
      const Fd again = TRY(open_file(to_, O_WRONLY | O_NONBLOCK));
      if (!TRY(info_of(again.get(), to_)).same_file(there)) return fail("{} was replaced", to_);
      TRY(write_all(again.get(), new_head_, to_));
      if (fsync(again.get()) != 0 && errno != EINVAL) return cannot("write", to_);
      sent_.sum += head_change_;
    }
    keep_group(twin.get(), info);
    if (const std::string acl = acl_of(source_.get()); !acl.empty() && there.owner == geteuid())
      TRY(inherit_rights(to_, there, to_, there, info.permissions(), acl));
    FileInfo wanted = info;
    wanted.modified -= file_.backdate;
    if (is_plain() && sent_.inode == 0 && (there.mode & S_IXUSR) == 0) wanted.mode = 0;
    file_.manifest.add(
        fact::wrote(file_.name, to_, TRY(keep_attributes(twin.get(), to_, wanted, 0))));
    file_.baselines.add(
        {sent_.name, sent_.twin, sent_.inode, sent_.size, sent_.sum, 0, Baseline::Kind::untimed});
    return {};
  }

  const Appending& file_;
  std::string from_;
  std::string to_;
  const std::string& target_;
  Fd source_;
  Baseline sent_;
  std::string new_head_;      // if it differs from the one that was sent
  uint64_t head_change_ = 0;  // of the checksum
};

}  // namespace

bool may_have_grown(const Baseline& baseline, const FileInfo& info, const std::string& destination,
                    bool was_sent) {
  if (!info.is_regular() || info.sparse || info.has_other_names ||
      baseline.twin != key_of(normal_path(destination)))
    return false;
  if (!baseline.is_whole()) return info.size >= baseline.size;
  return (info.size > baseline.size || (was_sent && info.size == baseline.size)) &&
         (baseline.inode == 0 || baseline.inode == info.inode);
}

Result<Appended> append_new_bytes(const Appending& file) { return Appender(file).run(); }

}  // namespace stagehand
