#include "stage/manifest.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "store/run.hpp"
#include "sys/clock.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kHeader = "stagehand-m   1\n";
constexpr size_t kBatch = 4096;
static_assert(kHeader.size() == sizeof(Fact));

// FNV-1a. It is part of the stored format.
class Hash {
 public:
  explicit Hash(char kind) { byte(kind); }

  Hash& number(uint64_t value) {
    for (unsigned shift = 0; shift < 64; shift += 8) byte(value >> shift);
    return *this;
  }
  Hash& name(std::string_view value) {
    for (const char letter : value) byte(letter);
    return number(value.size());
  }
  // A file server may change an inode number or a ctime of its own accord.
  Hash& remote(const FileInfo& info) { return number(info.size).number(info.modified); }
  Hash& local(const FileInfo& info) { return remote(info).number(info.changed).number(info.inode); }

  [[nodiscard]] Fact fact() const {
    Fact bytes{};
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(state_ >> (8 * i));
    return bytes;
  }

 private:
  using Wide = __uint128_t;
  void byte(uint8_t value) { state_ = (state_ ^ value) * (Wide{1} << 88U | 0x13bU); }
  Wide state_ = Wide{0x6c62272e07bb0142} << 64U | 0x62b821756295c58dU;
};

}  // namespace

namespace fact {

Fact staged(std::string_view name, const FileInfo& in_scratch) {
  return Hash('s').name(name).local(in_scratch).fact();
}
Fact staged_directory(std::string_view name) { return Hash('S').name(name).fact(); }
Fact stands_in(std::string_view name) { return Hash('I').name(name).fact(); }
Fact resumed(std::string_view name) { return Hash('R').name(name).fact(); }
Fact unasked(std::string_view name) { return Hash('a').name(name).fact(); }
Fact read(std::string_view path, const FileInfo& there) {
  return Hash('r').name(path).remote(there).fact();
}
Fact shared(std::string_view name, const FileInfo& either) {
  return Hash('h').name(name).remote(either).fact();
}
Fact delivered(std::string_view name, const FileInfo& in_scratch, std::string_view path) {
  return Hash('d').name(name).local(in_scratch).name(path).fact();
}
Fact delivered_directory(std::string_view name, std::string_view path) {
  return Hash('D').name(name).name(path).fact();
}
Fact wrote(std::string_view name, std::string_view path, const FileInfo& there) {
  return Hash('w').name(name).name(path).remote(there).fact();
}
Fact cached(std::string_view name, const FileInfo& source) {
  return Hash('k').name(name).remote(source).number(source.changed).fact();
}
Fact older(std::string_view path, const FileInfo& there) {
  return Hash('o').name(path).remote(there).fact();
}
Fact directory_mode(std::string_view name, std::optional<mode_t> mode) {
  return Hash('M').name(name).number(mode ? *mode & 01777U : ~0ULL).fact();
}
Fact unseen(std::string_view name) { return Hash('u').name(name).fact(); }
Fact cut_off(std::string_view name, const FileInfo& in_scratch) {
  return Hash('x').name(name).remote(in_scratch).fact();
}
Fact whole(std::string_view name, const FileInfo& in_scratch) {
  return Hash('c').name(name).remote(in_scratch).fact();
}
Fact sound(std::string_view name, const FileInfo& either) {
  return Hash('C')
      .name(name)
      .number(either.size)
      .number(either.modified / kNanosecondsASecond)
      .fact();
}
Fact renamed(std::string_view name, const FileInfo& in_scratch) {
  return Hash('n').name(name).remote(in_scratch).fact();
}
Fact log(std::string_view name, const FileInfo& in_scratch) {
  return Hash('l').name(name).number(in_scratch.inode).fact();
}
Fact companion(std::string_view name) { return Hash('p').name(name).fact(); }
Fact saved(std::string_view name, const FileInfo& in_scratch, std::string_view path) {
  return Hash('v').name(name).local(in_scratch).name(path).fact();
}
Fact rewritten(std::string_view name) { return Hash('W').name(name).fact(); }
Fact provisional() { return Hash('P').fact(); }
Fact failed() { return Hash('F').fact(); }

}  // namespace fact

Result<> Manifest::load() {
  best_effort(flush());
  const auto file = directory_.open_file(kManifestName, O_RDONLY);
  if (!file) return file.error().code == ENOENT ? Result<>{} : Failure(file.error());
  const std::string path = directory_.path_of(kManifestName);
  stored_.assign(TRY(info_of(file->get(), path)).size / sizeof(Fact), Fact{});
  auto* bytes = reinterpret_cast<char*>(stored_.data());
  for (size_t done = 0, wanted = stored_.size() * sizeof(Fact); done < wanted;) {
    const ssize_t count = ::read(file->get(), bytes + done, wanted - done);
    if (count <= 0) return cannot("read", path, count == 0 ? EIO : errno);
    done += count;
  }
  // After a power cut the file may be all zeros, which loses no result: everything looks new.
  const std::string_view header(bytes, stored_.empty() ? 0 : kHeader.size());
  if (header.starts_with("stagehand") && header != kHeader) {
    return fail("{} needs a later stagehand", path);
  }
  std::ranges::sort(stored_);
  return {};
}

bool Manifest::knows(const Fact& fact) const { return std::ranges::binary_search(stored_, fact); }

void Manifest::add(const Fact& fact) {
  const std::lock_guard lock(mutex_);
  pending_.append(fact.begin(), fact.end());
  if (pending_.size() % kBatch == 0) best_effort(write_pending());
}

void Manifest::add_all(std::string_view stored) {
  const std::lock_guard lock(mutex_);
  if (stored.size() > sizeof(Fact))
    pending_.append(stored.substr(sizeof(Fact), (stored.size() / sizeof(Fact) - 1) * sizeof(Fact)));
}

void Manifest::add_directory_mode(std::string_view name, mode_t mode) {
  add(fact::directory_mode(name, std::nullopt));
  add(fact::directory_mode(name, mode));
  add(fact::directory_mode(name, mode | 0500U));  // which listing it may give it
}

Result<> Manifest::flush() {
  const std::lock_guard lock(mutex_);
  return write_pending();
}

Result<uint64_t> Manifest::length() const {
  return TRY(if_present(directory_.info(kManifestName))).value_or(FileInfo{}).size;
}

Result<> Manifest::check_length(uint64_t least) const {
  if (least == 0) return {};
  const Fd file = TRY(directory_.open_file(kManifestName, O_RDONLY));
  char first = 0;
  if (TRY(length()) >= least && ::read(file.get(), &first, 1) == 1 && first != 0) return {};
  return fail("{} is damaged: it is cut short", directory_.path_of(kManifestName));
}

Result<> Manifest::write_pending() {
  if (pending_.empty()) return {};
  const Fd file = TRY(directory_.open_file(kManifestName, O_WRONLY | O_CREAT, 0600));
  flock(file.get(), LOCK_EX);  // the checkpoint watcher adds facts without the workspace's lock
  const std::string path = directory_.path_of(kManifestName);
  const uint64_t whole_records = TRY(info_of(file.get(), path)).size / sizeof(Fact);
  lseek(file.get(), static_cast<off_t>(whole_records * sizeof(Fact)), SEEK_SET);
  if (whole_records == 0) TRY(write_all(file.get(), kHeader, path));
  TRY(write_all(file.get(), pending_, path));
  pending_.clear();
  return {};
}

}  // namespace stagehand
