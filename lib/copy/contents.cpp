#include "copy/contents.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <semaphore>
#include <span>

#include "copy/checksum.hpp"
#include "copy/pool.hpp"
#include "copy/stretches.hpp"
#include "sys/file_system.hpp"

namespace stagehand {
namespace {

// A block stays in the processor's cache between its reading and its writing.
constexpr size_t kBlock = 256U << 10U;
constexpr size_t kDirectBlock = 1U << 20U;  // each is a round trip
constexpr uint64_t kLargeFile = 8U << 20U;
constexpr int kMostLargeStreams = 8;
constexpr int kMostStreams = 4;             // of one file
constexpr int64_t kMostDirty = 16U << 20U;  // in all streams together

// Each thread has a buffer. Only the pages that are used take memory.
std::span<char> buffer() {
  thread_local const auto block = std::make_unique_for_overwrite<char[]>(kBlock);
  return {block.get(), kBlock};
}

Result<> write_at(OpenFile file, std::span<const char> bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(file.fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0) return cannot("write", file.path);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return {};
}

// Not every file server can say where the holes are, so zeros are looked for as well.
Result<> write_around_zeros(OpenFile file, std::span<const char> bytes, uint64_t offset) {
  size_t start = 0;
  for (size_t at = 0; at < bytes.size(); at += kPage) {
    const auto page = bytes.subspan(at, std::min(kPage, bytes.size() - at));
    if (!is_zeros(page)) continue;
    TRY(write_at(file, bytes.subspan(start, at - start), offset + start));
    start = at + page.size();
  }
  return write_at(file, bytes.subspan(start), offset + start);
}

uint64_t next_data(OpenFile file, uint64_t offset, uint64_t size) {
  const off_t found = lseek(file.fd, static_cast<off_t>(offset), SEEK_DATA);
  if (found >= 0) return found / kPage * kPage;
  return errno == ENXIO ? size : offset;
}

// This starts the writing of dirty pages, and drops clean ones. It waits for neither.
void forget(OpenFile file, uint64_t start, uint64_t end) {
  if (end > start)
    posix_fadvise(file.fd, static_cast<off_t>(start), static_cast<off_t>(end - start),
                  POSIX_FADV_DONTNEED);
}

struct alignas(kPage) DirectBlock {
  std::array<char, kDirectBlock> bytes;
};

// One thread's part in the copy of a file.
class Stream {
 public:
  Stream(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter, const Streaming& how,
         int direct = -1)
      : from_(from), info_(info), to_(to), meter_(meter), how_(how), direct_(direct) {
    if (is_large_) large_streams().acquire();
    if (direct >= 0) direct_block_ = std::make_unique_for_overwrite<DirectBlock>();
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    all_dirty() -= dirty_;
    if (is_large_) large_streams().release();
  }

  // Gives where it ended, which is sooner if the file has shrunk.
  Result<uint64_t> copy(uint64_t offset, uint64_t end) {
    auto block = direct_block_ ? std::span<char>(direct_block_->bytes) : buffer();
    block = block.first(meter_.largest_step(block.size()));
    // The stream before this one reads ahead into its start, and would have to read that again.
    const uint64_t own = offset == 0 ? 0 : offset + kLargeFile;
    while (offset < end) {
      if (meter_.stopped()) return cannot("copy", from_.path, ECANCELED);
      if (info_.sparse) offset = std::min(next_data(from_, offset, end), end);
      const size_t wanted = std::min<uint64_t>(block.size(), end - offset);
      const auto bytes = block.first(TRY(read(block.first(wanted), offset)));
      if (how_.sums)
        sum_ += how_.blocks != nullptr ? add_block_sums(*how_.blocks, bytes, offset)
                                       : checksum_of(bytes, offset);
      TRY(info_.sparse ? write_around_zeros(to_, bytes, offset) : write_at(to_, bytes, offset));
      meter_.moved(bytes.size());
      offset += bytes.size();
      if (bytes.size() < wanted) break;
      if (offset < info_.size) TRY(keep_clean(bytes.size()));
      if (how_.frugal && is_large_ && (offset % kLargeFile == 0 || offset == end)) {
        // Far enough back to meet pages again that were dirty the last time.
        const uint64_t back = offset - std::min(offset, 4 * kStretch);
        forget(from_, std::max(own, back), offset);
        forget(to_, back, offset);
      }
    }
    return offset;
  }

  [[nodiscard]] uint64_t sum() const { return sum_; }

 private:
  static std::counting_semaphore<>& large_streams() {
    static std::counting_semaphore<> streams(kMostLargeStreams);
    return streams;
  }
  static std::atomic<int64_t>& all_dirty() {
    static std::atomic<int64_t> bytes;
    return bytes;
  }

  // A server may refuse to be read directly, above all at an odd offset or length.
  Result<size_t> read(std::span<char> into, uint64_t offset) {
    if (direct_ >= 0) {
      if (auto count = read_at(direct_, into, offset, from_.path)) return count;
      direct_ = -1;
    }
    return read_at(from_.fd, into, offset, from_.path);
  }

  Result<> keep_clean(size_t written) {
    if (!how_.syncs) return {};
    dirty_ += static_cast<int64_t>(written);
    if ((all_dirty() += static_cast<int64_t>(written)) <= kMostDirty) return {};
    if (fdatasync(to_.fd) != 0 && errno != EINVAL) return cannot("write", to_.path);
    all_dirty() -= std::exchange(dirty_, 0);
    return {};
  }

  OpenFile from_;
  const FileInfo& info_;
  OpenFile to_;
  Meter& meter_;
  const Streaming& how_;
  int direct_;
  std::unique_ptr<DirectBlock> direct_block_;
  bool is_large_ = info_.size >= kLargeFile;
  int64_t dirty_ = 0;
  uint64_t sum_ = 0;
};

}  // namespace

Result<uint64_t> copy_contents(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter,
                               const Streaming& how) {
  // This doubles the read-ahead, of which NFS has only 128 KiB by default.
  if (info.size > kBlock) posix_fadvise(from.fd, 0, 0, POSIX_FADV_SEQUENTIAL);
  // A file on tape has no blocks, and may pass for one hole until a read has brought it back.
  if (info.sparse) TRY(read_at(from.fd, buffer().first(1), 0, from.path));
  if (info.sparse || info.size < 2 * kStretch || how.threads < 2) {
    Stream stream(from, info, to, meter, how);
    const uint64_t end = TRY(stream.copy(0, info.size));
    if (info.sparse && ftruncate(to.fd, static_cast<off_t>(end)) != 0)
      return cannot("write", to.path);
    return stream.sum();
  }
  // On a local disk, taking the blocks at once costs less than taking them for each page.
  if (!how.syncs && is_on_file_system(to.fd, {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC}))
    (void)fallocate(to.fd, 0, 0, static_cast<off_t>(info.size));
  // NFS and FUSE read ahead so little that their page cache only costs a copy. Lustre and GPFS need
  // theirs.
  const Fd direct(
      is_on_file_system(from.fd, {NFS_SUPER_MAGIC, kFuse})
          ? open(text("/proc/self/fd/{}", from.fd).c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC)
          : -1);
  // One stream would leave the source idle while it writes, and the destination while it reads.
  Stretches stretches(info.size);
  std::atomic<uint64_t> sum = 0;
  const auto work = [&] {
    Stream stream(from, info, to, meter, how, direct.get());
    while (const auto start = stretches.take()) {
      const uint64_t end = std::min(*start + kStretch, info.size);
      const auto copied = stream.copy(*start, end);
      if (copied && *copied < end) stretches.cut_at(*copied);
      if (!copied) stretches.give_up(copied.error());
      const uint64_t done = stretches.finish(*start);
      if (how.frugal) forget(from, *start, done);
    }
    sum += stream.sum();
  };
  const int streams = std::min(how.threads, kMostStreams);
  Pool pool(streams);
  for (int i = 0; i < streams; ++i) pool.submit(work);
  pool.finish();
  const uint64_t size = TRY(stretches.size());
  if (size < info.size && ftruncate(to.fd, static_cast<off_t>(size)) != 0)
    return cannot("write", to.path);
  return sum.load();
}

bool same_contents(const Dir& first_directory, const std::string& first,
                   const Dir& second_directory, const std::string& second) {
  const auto one = first_directory.info(first);
  const auto other = second_directory.info(second);
  if (!one || !other || one->size != other->size) return false;
  if (one->is_link() && other->is_link()) {
    return first_directory.read_link(first).value_or("a") ==
           second_directory.read_link(second).value_or("b");
  }
  if (!one->is_regular() || !other->is_regular()) return false;
  if (one->same_file(*other)) return true;
  const auto a = first_directory.open_file(first, O_RDONLY | O_NONBLOCK);
  const auto b = second_directory.open_file(second, O_RDONLY | O_NONBLOCK);
  if (!a || !b) return false;
  const auto left = buffer().first(kBlock / 2);
  const auto right = buffer().last(kBlock / 2);
  for (uint64_t offset = 0;; offset += left.size()) {
    const auto count = read_at(a->get(), left, offset, first);
    const auto other_count = read_at(b->get(), right, offset, second);
    if (!count || !other_count || *count != *other_count) return false;
    if (memcmp(left.data(), right.data(), *count) != 0) return false;
    if (*count < left.size()) return true;
  }
}

}  // namespace stagehand
