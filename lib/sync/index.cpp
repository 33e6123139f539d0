// The journal has a header, and then records. The header has the length that counts, and is written
// after the records, so a writer that is killed or finds the disk full leaves nothing half done.
//
// A record is its length, its contents, and 4 bytes of their XXH3 hash. The contents are three
// strings, each after its length, and the entry's numbers. Lengths and numbers are in LEB128.
#include "sync/index.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sys/clock.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kMagic = "stagehand-i 1 ";
constexpr size_t kHeaderSize = 32;
constexpr size_t kHashSize = 4;
constexpr size_t kWriteBatch = 64U << 10U;

std::string header_for(uint64_t length) { return text("{}{:017}\n", kMagic, length); }

void add_number(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  bytes += static_cast<char>(number);
}

// A string's terminating zero ends a number that is cut short.
uint64_t take_number(const char*& at) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(*at++);
    number |= static_cast<uint64_t>(byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

std::string_view take_string(const char*& at) {
  const size_t length = take_number(at);
  return {std::exchange(at, at + length), length};
}

uint32_t hash_of(std::string_view contents) {
  return static_cast<uint32_t>(XXH3_64bits(contents.data(), contents.size()));
}

void add_record(std::string& bytes, const IndexEntry& entry) {
  std::string contents;
  for (const std::string* part : {&entry.name, &entry.path, &entry.landed}) {
    add_number(contents, part->size());
    contents += *part;
  }
  IndexEntry::numbers(entry, [&](auto number) { add_number(contents, number); });
  add_number(bytes, contents.size());
  bytes += contents;
  for (unsigned byte = 0, hash = hash_of(contents); byte < kHashSize; ++byte, hash >>= 8U)
    bytes += static_cast<char>(hash);
}

IndexEntry entry_at(const char* at) {
  IndexEntry entry;
  for (std::string* part : {&entry.name, &entry.path, &entry.landed}) *part = take_string(at);
  IndexEntry::numbers(entry, [&]<class T>(T& number) { number = static_cast<T>(take_number(at)); });
  return entry;
}

std::pair<std::string_view, std::string_view> key_at(const char* at) {
  const std::string_view name = take_string(at);
  return {name, take_string(at)};
}

std::string_view name_at(const char* at) { return take_string(at); }

Result<uint64_t> stored_length(const Fd& file, const std::string& path) {
  std::string header(kHeaderSize, '\0');
  TRY(read_at(file.get(), header, 0, path));
  const auto length = to_integer(trim(std::string_view(header).substr(kMagic.size())));
  if (header.starts_with(kMagic) && length >= kHeaderSize) return *length;
  if (header.starts_with("stagehand-i") && header.ends_with('\n') && !header.starts_with(kMagic))
    return fail("{} needs a later stagehand", path);
  return fail("{} is damaged: it has no header", path);
}

Result<> write_from(const Fd& file, uint64_t offset, std::string_view bytes,
                    const std::string& path) {
  lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
  return write_all(file.get(), bytes, path);
}

}  // namespace

Result<> Index::create() {
  return replace_file(TRY(Dir::open(std::string(parent_path(path_)))),
                      std::string(base_name(path_)), header_for(kHeaderSize), 0600,
                      Durability::cached);
}

// Gives how many of the bytes were whole records.
size_t Index::add_records(std::string bytes) {
  const std::string& chunk = chunks_.emplace_back(std::move(bytes));
  const auto known = std::ssize(records_);
  size_t used = 0;
  while (used < chunk.size()) {
    const char* at = &chunk[used];
    const uint64_t length = take_number(at);
    const size_t start = at - chunk.data();
    if (length == 0 || length > chunk.size() || start + length + kHashSize > chunk.size()) break;
    uint32_t hash = 0;
    for (size_t byte = kHashSize; byte-- > 0;)
      hash = hash << 8U | static_cast<uint8_t>(at[length + byte]);
    if (hash != hash_of({at, length})) break;
    records_.push_back(at);
    ++record_count_;
    used = start + length + kHashSize;
  }
  std::ranges::stable_sort(records_.begin() + known, records_.end(), {}, key_at);
  std::ranges::inplace_merge(records_, records_.begin() + known, {}, key_at);
  const auto latest = std::unique(records_.rbegin(), records_.rend(),
                                  [](auto* a, auto* b) { return key_at(a) == key_at(b); });
  records_.erase(records_.begin(), latest.base());
  return used;
}

Result<> Index::check() const {
  const Fd file = TRY(open_file(path_, O_RDONLY));
  flock(file.get(), LOCK_SH);
  const FileInfo info = TRY(info_of(file.get(), path_));
  if (TRY(stored_length(file, path_)) <= info.size || info.modified < boot_time()) return {};
  return fail("{} is damaged, or cut short", path_);
}

Result<> Index::load() {
  if (path_.empty()) {
    add_records(std::exchange(pending_, {}));
    return {};
  }
  best_effort(flush());
  const Fd file = TRY(open_file(path_, O_RDWR));
  flock(file.get(), LOCK_SH);
  const FileInfo info = TRY(info_of(file.get(), path_));
  const uint64_t length = TRY(stored_length(file, path_));
  if (std::exchange(identity_, Stamp::identity_of(info)) != identity_ || length < loaded_) {
    records_.clear();
    chunks_.clear();
    record_count_ = 0;
    loaded_ = kHeaderSize;
  }
  bool ends_in_zeros = false;
  if (const uint64_t end = std::min(length, info.size); end > loaded_) {
    std::string bytes(end - loaded_, '\0');
    TRY(read_at(file.get(), bytes, loaded_, path_));
    ends_in_zeros = bytes.back() == 0;
    loaded_ += add_records(std::move(bytes));
  }
  if (loaded_ < length) {
    // A power cut may lose the last records. Their files then look new, which loses no result.
    if (info.modified > boot_time() || (info.size >= length && !ends_in_zeros))
      return fail("{} is damaged, or cut short", path_);
    TRY(write_from(file, 0, header_for(loaded_), path_));
  }
  if (!pending_.empty()) add_records(pending_);
  return {};
}

Index::Records::const_iterator Index::first_from(std::string_view name) const {
  return std::ranges::lower_bound(records_, name, {}, name_at);
}

IndexEntry Index::find(std::string_view name, std::string_view path) const {
  const std::pair key(name, path);
  const auto found = std::ranges::lower_bound(records_, key, {}, key_at);
  if (found != records_.end() && key_at(*found) == key) return entry_at(*found);
  return {std::string(name), std::string(path)};
}

bool Index::has(std::string_view name) const {
  return std::ranges::binary_search(records_, name, {}, name_at);
}

std::vector<IndexEntry> Index::entries_of(std::string_view name) const {
  std::vector<IndexEntry> entries;
  for (auto one = first_from(name); one != records_.end() && name_at(*one) == name; ++one)
    entries.push_back(entry_at(*one));
  return entries;
}

void Index::for_each(std::string_view top, const Visit& visit) const {
  const std::string inside = top.empty() ? "" : text("{}/", top);
  for (const auto& entry : top.empty() ? std::vector<IndexEntry>{} : entries_of(top)) visit(entry);
  for (auto one = first_from(inside); one != records_.end() && name_at(*one).starts_with(inside);
       ++one)
    visit(entry_at(*one));
}

void Index::put(std::span<const IndexEntry> entries) {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : entries) add_record(pending_, entry);
  if (pending_.size() >= next_write_ + kWriteBatch) best_effort(write_pending());
}

Result<> Index::flush(Durability durability) {
  const std::lock_guard lock(mutex_);
  TRY(write_pending());
  if (durability == Durability::synced && !path_.empty() &&
      fdatasync(TRY(open_file(path_, O_RDONLY)).get()) != 0)
    return cannot("write", path_);
  return {};
}

Result<> Index::write_pending() {
  if (pending_.empty() || path_.empty()) return {};
  next_write_ = pending_.size();
  const Fd file = TRY(open_file(path_, O_RDWR));
  flock(file.get(), LOCK_EX);
  const uint64_t length = TRY(stored_length(file, path_));
  TRY(write_from(file, length, pending_, path_));
  TRY(write_from(file, 0, header_for(length + pending_.size()), path_));
  pending_.clear();
  next_write_ = 0;
  return {};
}

Result<> Index::compact(bool drops_forgotten) {
  TRY(load());
  size_t count = records_.size();
  const auto stays = [&](const IndexEntry& entry) {
    return !drops_forgotten || entry != entry.forgotten();
  };
  if (drops_forgotten)
    for_each("", [&](const IndexEntry& entry) { count -= stays(entry) ? 0 : 1; });
  if (record_count_ <= count + count / 2 + 1000) return {};
  Index next(path_ + ".next");
  TRY(next.create());
  for_each("", [&](const IndexEntry& entry) {
    if (stays(entry)) next.put(entry);
  });
  auto done = next.flush(Durability::synced);
  if (done && rename(next.path_.c_str(), path_.c_str()) != 0) done = cannot("write", path_);
  unlink(next.path_.c_str());
  return done;
}

}  // namespace stagehand
