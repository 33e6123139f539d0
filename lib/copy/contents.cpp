#include "copy/contents.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <semaphore>
#include <span>

#include "copy/checksum.hpp"
#include "copy/pool.hpp"

namespace stagehand {
namespace {

// A block stays in the processor's cache between its reading and its writing.
constexpr size_t kBlock = 256U << 10U;
constexpr uint64_t kLargeFile = 8U << 20U;
constexpr int kMostLargeStreams = 8;
constexpr uint64_t kStretch = 32U << 20U;   // long enough for read-ahead to pay
constexpr int kMostStreams = 4;             // of one file
constexpr int64_t kMostDirty = 16U << 20U;  // in all streams together

// One for each thread. Only the pages that are used take memory.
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

// One thread's part in the copy of a file.
class Stream {
 public:
  Stream(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter, const Streaming& how)
      : from_(from), info_(info), to_(to), meter_(meter), how_(how) {
    if (is_large_) large_streams().acquire();
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    all_dirty() -= dirty_;
    if (is_large_) large_streams().release();
  }

  // Gives where it ended, which is sooner if the file has shrunk.
  Result<uint64_t> copy(uint64_t offset, uint64_t end) {
    const auto block = buffer().first(meter_.largest_step(kBlock));
    for (const uint64_t start = offset; offset < end;) {
      if (meter_.stopped()) return cannot("copy", from_.path, ECANCELED);
      if (info_.sparse) offset = std::min(next_data(from_, offset, end), end);
      const size_t wanted = std::min<uint64_t>(block.size(), end - offset);
      const auto bytes =
          block.first(TRY(read_at(from_.fd, block.first(wanted), offset, from_.path)));
      if (how_.sums) sum_ += checksum_of(bytes, offset);
      TRY(info_.sparse ? write_around_zeros(to_, bytes, offset) : write_at(to_, bytes, offset));
      meter_.moved(bytes.size());
      offset += bytes.size();
      if (bytes.size() < wanted) break;
      if (offset < info_.size) TRY(keep_clean(bytes.size()));
      if (how_.frugal && is_large_ && (offset % kLargeFile == 0 || offset == end))
        forget(start, offset);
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

  Result<> keep_clean(size_t written) {
    if (!how_.syncs) return {};
    dirty_ += static_cast<int64_t>(written);
    if ((all_dirty() += static_cast<int64_t>(written)) <= kMostDirty) return {};
    if (fdatasync(to_.fd) != 0 && errno != EINVAL) return cannot("write", to_.path);
    all_dirty() -= std::exchange(dirty_, 0);
    return {};
  }

  // This starts the writing of dirty pages, and drops clean ones. It waits for neither, so it looks
  // back far enough to meet pages again.
  void forget(uint64_t start, uint64_t end) const {
    const uint64_t back = end - std::min(end, 4 * kStretch);
    posix_fadvise(from_.fd, static_cast<off_t>(std::max(start, back)),
                  static_cast<off_t>(end - std::max(start, back)), POSIX_FADV_DONTNEED);
    posix_fadvise(to_.fd, static_cast<off_t>(back), static_cast<off_t>(end - back),
                  POSIX_FADV_DONTNEED);
  }

  OpenFile from_;
  const FileInfo& info_;
  OpenFile to_;
  Meter& meter_;
  const Streaming& how_;
  bool is_large_ = info_.size >= kLargeFile;
  int64_t dirty_ = 0;
  uint64_t sum_ = 0;
};

}  // namespace

Result<uint64_t> copy_contents(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter,
                               const Streaming& how) {
  // This doubles the read-ahead, of which NFS has only 128 KiB by default.
  if (info.size > kBlock) posix_fadvise(from.fd, 0, 0, POSIX_FADV_SEQUENTIAL);
  if (info.sparse || info.size < 2 * kStretch || how.threads < 2) {
    Stream stream(from, info, to, meter, how);
    const uint64_t end = TRY(stream.copy(0, info.size));
    if (info.sparse && ftruncate(to.fd, static_cast<off_t>(end)) != 0)
      return cannot("write", to.path);
    return stream.sum();
  }
  // One stream would leave the source idle while it writes, and the destination while it reads.
  std::atomic<uint64_t> next = 0;
  std::mutex mutex;
  std::atomic<uint64_t> sum = 0;
  Result<> outcome;
  const auto work = [&] {
    Stream stream(from, info, to, meter, how);
    for (uint64_t start = 0; (start = next.fetch_add(kStretch)) < info.size;) {
      const auto copied = stream.copy(start, std::min(start + kStretch, info.size));
      if (copied) continue;
      const std::lock_guard lock(mutex);
      outcome = Failure(copied.error());
      next = info.size;
    }
    sum += stream.sum();
  };
  const int streams = std::min(how.threads, kMostStreams);
  Pool pool(streams);
  for (int i = 0; i < streams; ++i) pool.submit(work);
  pool.finish();
  return outcome.map([&] { return sum.load(); });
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
