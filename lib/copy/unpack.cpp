#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "copy/archive.hpp"
#include "copy/archive_input.hpp"
#include "copy/attributes.hpp"
#include "copy/pool.hpp"
#include "sys/path.hpp"
#include "sys/utf8_names.hpp"

namespace stagehand {
namespace {

constexpr size_t kSmallMember = 1U << 20U;
constexpr uint64_t kMostWaiting = 32U << 20U;
constexpr size_t kMostOpenDirectories = 256;

// This thread decompresses, and others make the small files meanwhile. Symbolic links are made
// last, and no directory is entered through one.
class Unpacker {
 public:
  Unpacker(const std::string& name, Dir top, const UnpackOptions& options, Meter& meter,
           int descriptor)
      : input_(descriptor, name),
        name_(name),
        top_(std::move(top)),
        options_(options),
        meter_(meter) {}

  Result<Totals> run() {
    // libarchive composes the letters of any name that it can read as UTF-8. It keeps the bytes of
    // a tar's names that it cannot read, but loses those of a zip's.
    if (TRY(input_.start())) utf8_.emplace();
    archive_read_support_format_tar(reader_.get());
    archive_read_support_format_zip(reader_.get());
    auto outcome = input_.feed(reader_.get()) == ARCHIVE_OK ? read_members() : damaged();
    const auto drained = drain();
    TRY(std::move(outcome));
    TRY(Result<>(drained));
    TRY(input_.finish());
    TRY(finish());
    return totals_;
  }

 private:
  [[nodiscard]] Result<> damaged() const { return cannot_unpack(reader_.get(), name_); }

  Result<> read_members() {
    for (archive_entry* member = nullptr;;) {
      const int status = archive_read_next_header(reader_.get(), &member);
      if (status == ARCHIVE_EOF) return {};
      if (status < ARCHIVE_WARN) return damaged();
      if (meter_.stopped()) return cannot("unpack", name_, ECANCELED);
      TRY(unpack(member));
      if (waiting_ > kMostWaiting || open_.size() > kMostOpenDirectories) TRY(drain());
      const uint64_t consumed = input_.consumed();
      meter_.moved(consumed - std::min(consumed, std::exchange(consumed_, consumed)));
    }
  }

  // As in tar, a leading "/" is dropped.
  [[nodiscard]] Result<std::string> safe_name(const char* typed) const {
    if (typed == nullptr) return fail("cannot unpack {}: a member's name cannot be read", name_);
    std::string name = normal_path(join(split(typed, "/"), "/"));
    if (leaves_directory(name)) {
      return fail("cannot unpack {}: its member {} would land outside the destination", name_,
                  excerpt(typed));
    }
    return name;
  }

  Result<> unpack(archive_entry* member) {
    const std::string name = TRY(safe_name(archive_entry_pathname(member)));
    if (name.empty() || (options_.leave_out && options_.leave_out(top_.path_of(name)))) return {};
    FileInfo info;
    info.size = archive_entry_size(member);
    info.modified = static_cast<int64_t>(static_cast<uint64_t>(archive_entry_mtime(member)) *
                                             kNanosecondsASecond +
                                         archive_entry_mtime_nsec(member));
    info.mode = archive_entry_mode(member) & (S_IFMT | 0777U);
    if (info.is_directory()) {
      TRY(directory(name));
      if (made_.contains(name)) made_[name] = info;
      return {};
    }
    const char* other_name = archive_entry_hardlink(member);
    if (other_name == nullptr && !info.is_regular() && !info.is_link()) return {};
    // Of two members with one name, the later wins.
    const bool repeated = !names_.insert(name).second;
    if (repeated && utf8_ &&
        std::ranges::any_of(name, [](unsigned char byte) { return byte > 127; }))
      return fail("cannot unpack {}: two of its members would both be {}", name_, excerpt(name));
    if (repeated || other_name != nullptr) TRY(drain());
    links_.erase(name);
    if (repeated || options_.replace)
      best_effort(TRY(parent_of(name))->remove_file(std::string(base_name(name))));
    if (!repeated) totals_.add(info);
    if (other_name != nullptr) return make_hard_link(name, TRY(safe_name(other_name)));
    if (info.is_regular()) return make_file(name, info);
    const char* target = archive_entry_symlink(member);
    links_[name] = {target == nullptr ? "" : target, info};
    return {};
  }

  using SharedDir = std::shared_ptr<const Dir>;

  Result<SharedDir> parent_of(const std::string& name) {
    return directory(std::string(parent_path(name)));
  }

  Result<SharedDir> directory(const std::string& name) {
    if (const auto found = open_.find(name); found != open_.end()) return found->second;
    std::string path = name;
    while (!path.empty() && !open_.contains(path)) path = std::string(parent_path(path));
    SharedDir reached =
        path.empty() ? std::make_shared<const Dir>(TRY(top_.child("."))) : open_[path];
    for (size_t steps = 0;
         const auto& part : split(std::string_view(name).substr(path.size()), "/")) {
      path = join_path(path, part);
      if (!made_.contains(path) && reached->make_child(part, 0777))
        made_.emplace(path, std::nullopt);
      auto next = reached->child(part);
      if (!next) return within("cannot unpack " + name_, next.error());
      reached = std::make_shared<const Dir>(std::move(*next));
      // Some of a long way stays open, so that it is not walked again for each of its directories.
      if (++steps % 32 == 0) open_[path] = reached;
    }
    return open_[name] = reached;
  }

  [[nodiscard]] Result<Fd> create(const Dir& parent, const std::string& name,
                                  const FileInfo& info) const {
    auto file = parent.open_file(std::string(base_name(name)), O_WRONLY | O_CREAT | O_EXCL,
                                 info.permissions() & ~options_.denied);
    if (!file && file.error().code == EEXIST) {
      return fail("{} is in {}, and is another input too", parent.path_of(base_name(name)), name_);
    }
    return file;
  }

  Result<> complete(Fd& file, const std::string& name, const FileInfo& info) const {
    const std::string path = top_.path_of(name);
    const FileInfo written = TRY(keep_attributes(file.get(), path, info, options_.denied));
    TRY(file.close(path));
    if (options_.on_unpacked) options_.on_unpacked(path, written);
    return {};
  }

  Result<> make_file(const std::string& name, const FileInfo& info) {
    const SharedDir parent = TRY(parent_of(name));
    std::string bytes;
    Fd file;
    for (;;) {
      const void* block = nullptr;
      size_t size = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(reader_.get(), &block, &size, &offset);
      if (status == ARCHIVE_EOF) break;
      if (status != ARCHIVE_OK) return damaged();
      const std::string_view piece(static_cast<const char*>(block), size);
      if (!file && static_cast<size_t>(offset) == bytes.size() &&
          bytes.size() + size <= kSmallMember && info.size <= kSmallMember) {
        bytes += piece;
        continue;
      }
      if (!file) {
        file = TRY(create(*parent, name, info));
        TRY(write_all(file.get(), bytes, top_.path_of(name)));
      }
      lseek(file.get(), offset, SEEK_SET);
      TRY(write_all(file.get(), piece, top_.path_of(name)));
    }
    if (file)
      return end_in_hole(file, name, info).and_then([&] { return complete(file, name, info); });
    waiting_ += bytes.size() + 4096;
    pool_.submit([this, parent, name, info, bytes = std::move(bytes)] {
      const auto written = write_small(*parent, name, info, bytes);
      const std::lock_guard lock(mutex_);
      if (!written) failure_ = written;
    });
    return {};
  }

  Result<> end_in_hole(const Fd& file, const std::string& name, const FileInfo& info) const {
    const auto size = static_cast<off_t>(info.size);
    if (lseek(file.get(), 0, SEEK_END) < size && ftruncate(file.get(), size) != 0)
      return cannot("write", top_.path_of(name));
    return {};
  }

  Result<> write_small(const Dir& parent, const std::string& name, const FileInfo& info,
                       std::string_view bytes) const {
    Fd file = TRY(create(parent, name, info));
    TRY(write_all(file.get(), bytes, top_.path_of(name)));
    if (bytes.size() < info.size) TRY(end_in_hole(file, name, info));
    return complete(file, name, info);
  }

  Result<> make_hard_link(const std::string& name, const std::string& first) {
    if (const auto link = links_.find(first); link != links_.end()) {
      links_[name] = link->second;
      return {};
    }
    if (!names_.contains(first))
      return fail("cannot unpack {}: {} is a link to what it does not hold", name_, excerpt(name));
    const SharedDir from = TRY(parent_of(first));
    const SharedDir to = TRY(parent_of(name));
    TRY(from->link(std::string(base_name(first)), *to, std::string(base_name(name))));
    linked_.insert(linked_.end(), {first, name});
    return {};
  }

  Result<> drain() {
    pool_.finish();
    waiting_ = 0;
    if (open_.size() > kMostOpenDirectories) open_.clear();
    return failure_;
  }

  Result<> finish() {
    for (const auto& [name, link] : links_) {
      const SharedDir parent = TRY(parent_of(name));
      TRY(parent->make_link(std::string(base_name(name)), link.first));
      keep_link_time(*parent, std::string(base_name(name)), link.second);
      linked_.push_back(name);
      TRY(drain());
    }
    for (auto made = made_.rbegin(); made != made_.rend(); ++made) {
      const Fd opened = TRY(TRY(directory(made->first))->open_file(".", O_RDONLY));
      const FileInfo wanted = made->second.value_or(TRY(info_of(opened.get(), made->first)));
      const std::string path = top_.path_of(made->first);
      const FileInfo written = TRY(keep_attributes(opened.get(), path, wanted, options_.denied));
      if (options_.on_unpacked) options_.on_unpacked(path, written);
      TRY(drain());
    }
    for (const auto& name : options_.on_unpacked ? linked_ : Strings{}) {
      options_.on_unpacked(top_.path_of(name), TRY(info_of(top_.path_of(name), Links::keep)));
    }
    return {};
  }

  ArchiveInput input_;
  const std::string& name_;
  Dir top_;
  const UnpackOptions& options_;
  Meter& meter_;
  std::optional<Utf8Names> utf8_;
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(),
                                                                 archive_read_free};
  std::map<std::string, SharedDir> open_;
  std::map<std::string, std::optional<FileInfo>> made_;            // directories
  std::map<std::string, std::pair<std::string, FileInfo>> links_;  // symbolic, with their targets
  Strings linked_;  // whose ctime is final only at the end
  std::unordered_set<std::string> names_;
  Totals totals_;
  uint64_t waiting_ = 0;
  uint64_t consumed_ = 0;
  std::mutex mutex_;
  Result<> failure_;
  Pool pool_{3};
};

}  // namespace

Result<Totals> unpack_archive(int archive, const std::string& name, const std::string& destination,
                              const UnpackOptions& options, Meter& meter) {
  return Unpacker(name, TRY(Dir::make(destination)), options, meter, archive).run();
}

}  // namespace stagehand
