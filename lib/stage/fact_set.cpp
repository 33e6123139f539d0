#include "stage/fact_set.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "sys/clock.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kHeader = "stagehand-m   1\n";
constexpr size_t kBatch = 4096;
static_assert(kHeader.size() == sizeof(Fact));

}  // namespace

FactHash& FactHash::number(uint64_t value) {
  for (unsigned shift = 0; shift < 64; shift += 8) byte(value >> shift);
  return *this;
}

FactHash& FactHash::name(std::string_view value) {
  for (const char letter : value) byte(letter);
  return number(value.size());
}

Fact FactHash::fact() const {
  Fact bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(state_ >> (8 * i));
  return bytes;
}

namespace fact {

Fact staged(std::string_view name, const FileInfo& copy) {
  return FactHash('s').name(name).stamp(copy).fact();
}

Fact mounted(std::string_view name, const FileInfo& copy) {
  return FactHash('M').name(name).size_and_time(copy).number(copy.inode).number(copy.mode).fact();
}

Fact staged_directory(std::string_view name) { return FactHash('S').name(name).fact(); }

Fact cached(std::string_view name, const FileInfo& source) {
  return FactHash('k').name(name).size_and_time(source).number(source.changed).fact();
}

Fact cached_directory(std::string_view name, const FileInfo& source) {
  return FactHash('K').name(name).number(source.modified).number(source.mode).fact();
}

Fact cut_off(std::string_view name, const FileInfo& in_scratch) {
  return FactHash('x').name(name).size_and_time(in_scratch).fact();
}

Fact whole(std::string_view name, const FileInfo& in_scratch) {
  return FactHash('c').name(name).size_and_time(in_scratch).fact();
}

Fact sound(std::string_view name, const FileInfo& either) {
  return FactHash('C')
      .name(name)
      .number(either.size)
      .number(either.modified / kNanosecondsASecond)
      .fact();
}

Fact renamed(std::string_view name, const FileInfo& in_scratch) {
  return FactHash('n').name(name).size_and_time(in_scratch).fact();
}

Fact log(std::string_view name, const FileInfo& in_scratch) {
  return FactHash('l').name(name).number(in_scratch.inode).fact();
}

Fact failed() { return FactHash('F').fact(); }

}  // namespace fact

Result<> FactSet::load() {
  best_effort(flush());
  const auto file = directory_.open_file(name_, O_RDONLY);
  if (!file) return file.error().code == ENOENT ? Result<>{} : Failure(file.error());
  const std::string path = directory_.path_of(name_);
  stored_.assign(TRY(info_of(file->get(), path)).size / sizeof(Fact), Fact{});
  auto* bytes = reinterpret_cast<char*>(stored_.data());
  for (size_t done = 0, wanted = stored_.size() * sizeof(Fact); done < wanted;) {
    const ssize_t count = ::read(file->get(), bytes + done, wanted - done);
    if (count <= 0) return cannot("read", path, count == 0 ? EIO : errno);
    done += count;
  }
  // After a power cut the file may be all zeros, so that nothing counts as cached or whole.
  const std::string_view header(bytes, stored_.empty() ? 0 : kHeader.size());
  if (header.starts_with("stagehand") && header != kHeader) {
    return fail("{} needs a later stagehand", path);
  }
  std::ranges::sort(stored_);
  return {};
}

bool FactSet::knows(const Fact& fact) const { return std::ranges::binary_search(stored_, fact); }

void FactSet::add(const Fact& fact) {
  const std::lock_guard lock(mutex_);
  pending_.append(fact.begin(), fact.end());
  if (pending_.size() % kBatch == 0) best_effort(write_pending());
}

void FactSet::add_all(std::string_view stored) {
  const std::lock_guard lock(mutex_);
  if (stored.size() > sizeof(Fact))
    pending_.append(stored.substr(sizeof(Fact), (stored.size() / sizeof(Fact) - 1) * sizeof(Fact)));
}

Result<> FactSet::flush() {
  const std::lock_guard lock(mutex_);
  return write_pending();
}

Result<> FactSet::write_pending() {
  if (pending_.empty()) return {};
  const Fd file = TRY(directory_.open_file(name_, O_WRONLY | O_CREAT, 0600));
  flock(file.get(), LOCK_EX);  // the checkpoint watcher adds facts without the workspace's lock
  const std::string path = directory_.path_of(name_);
  const uint64_t whole_records = TRY(info_of(file.get(), path)).size / sizeof(Fact);
  lseek(file.get(), static_cast<off_t>(whole_records * sizeof(Fact)), SEEK_SET);
  if (whole_records == 0) TRY(write_all(file.get(), kHeader, path));
  TRY(write_all(file.get(), pending_, path));
  pending_.clear();
  return {};
}

}  // namespace stagehand
