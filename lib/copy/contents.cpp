#include "copy/contents.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "copy/pool.hpp"

namespace stagehand {
namespace {

constexpr size_t kBlock = 1U << 20U;
constexpr uint64_t kStretch = 32U << 20U;  // long enough for read-ahead to pay
constexpr int kMostStreams = 4;
constexpr size_t kPage = 4096;

// One for each thread. Only the pages that are used take memory.
std::span<char> buffer() {
  thread_local const auto block = std::make_unique_for_overwrite<char[]>(kBlock);
  return {block.get(), kBlock};
}

Result<size_t> read_at(OpenFile file, std::span<char> into, uint64_t offset) {
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(file.fd, &into[filled], into.size() - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) return cannot("read", file.path);
    if (count == 0) break;
    filled += count;
  }
  return filled;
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
    if (page[0] != 0 || memcmp(page.data(), page.data() + 1, page.size() - 1) != 0) continue;
    TRY(write_at(file, bytes.subspan(start, at - start), offset + start));
    start = at + page.size();
  }
  return write_at(file, bytes.subspan(start), offset + start);
}

uint64_t next_data(OpenFile file, uint64_t offset, uint64_t size) {
  const off_t found = lseek(file.fd, static_cast<off_t>(offset), SEEK_DATA);
  if (found >= 0) return found;
  return errno == ENXIO ? size : offset;
}

// Gives where it ended, which is sooner if the file has shrunk.
Result<uint64_t> copy_range(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter,
                            uint64_t offset, uint64_t end) {
  const auto block = buffer().first(meter.largest_step(kBlock));
  while (offset < end) {
    if (meter.stopped()) return cannot("copy", from.path, ECANCELED);
    if (info.sparse) offset = std::min(next_data(from, offset, end), end);
    const size_t wanted = std::min<uint64_t>(block.size(), end - offset);
    const auto bytes = block.first(TRY(read_at(from, block.first(wanted), offset)));
    TRY(info.sparse ? write_around_zeros(to, bytes, offset) : write_at(to, bytes, offset));
    meter.moved(bytes.size());
    offset += bytes.size();
    if (bytes.size() < wanted) break;
  }
  return offset;
}

}  // namespace

Result<> copy_contents(OpenFile from, const FileInfo& info, OpenFile to, Meter& meter,
                       int threads) {
  if (info.sparse || info.size < 2 * kStretch || threads < 2) {
    const uint64_t end = TRY(copy_range(from, info, to, meter, 0, info.size));
    if (info.sparse && ftruncate(to.fd, static_cast<off_t>(end)) != 0)
      return cannot("write", to.path);
    return {};
  }
  // One stream would leave the source idle while it writes, and the destination while it reads.
  std::atomic<uint64_t> next = 0;
  std::mutex mutex;
  Result<> outcome;
  const auto stream = [&] {
    for (uint64_t start = 0; (start = next.fetch_add(kStretch)) < info.size;) {
      const auto copied =
          copy_range(from, info, to, meter, start, std::min(start + kStretch, info.size));
      if (copied) continue;
      const std::lock_guard lock(mutex);
      outcome = Failure(copied.error());
      next = info.size;
    }
  };
  const int streams = std::min(threads, kMostStreams);
  Pool pool(streams);
  for (int i = 0; i < streams; ++i) pool.submit(stream);
  pool.finish();
  return outcome;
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
  const auto a = first_directory.open_file(first, O_RDONLY | O_NONBLOCK);
  const auto b = second_directory.open_file(second, O_RDONLY | O_NONBLOCK);
  if (!a || !b) return false;
  const auto left = buffer().first(kBlock / 2);
  const auto right = buffer().last(kBlock / 2);
  for (uint64_t offset = 0;; offset += left.size()) {
    const auto count = read_at({a->get(), first}, left, offset);
    const auto other_count = read_at({b->get(), second}, right, offset);
    if (!count || !other_count || *count != *other_count) return false;
    if (memcmp(left.data(), right.data(), *count) != 0) return false;
    if (*count < left.size()) return true;
  }
}

}  // namespace stagehand
