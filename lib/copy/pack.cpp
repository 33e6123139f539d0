#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "copy/archive.hpp"
#include "copy/file_copy.hpp"
#include "plan/spec.hpp"
#include "sys/path.hpp"
#include "sys/utf8_names.hpp"

namespace stagehand {
namespace {

class Packer {
 public:
  Packer(const std::string& name, Meter& meter) : name_(name), meter_(meter) {}

  Result<> run(Listing& listing, int descriptor) {
    archive* writer = writer_.get();
    const ArchiveKind kind = TRY(archive_kind(name_));
    TRY(check(kind.zip ? archive_write_set_format_zip(writer)
                       : archive_write_set_format_pax_restricted(writer)));
    // libarchive leaves out the checksum of zstd.
    if (kind.filter == "zstd") {
      zstd_.reset(ZSTD_createCCtx());
      ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
    } else if (!kind.filter.empty())
      TRY(check(archive_write_add_filter_by_name(writer, kind.filter.c_str())));
    // With no time in the header, the same files make the same archive.
    if (kind.filter == "gzip")
      archive_write_set_filter_option(writer, "gzip", "timestamp", nullptr);
    archive_write_set_bytes_per_block(writer, static_cast<int>(block_.size()));
    archive_write_set_bytes_in_last_block(writer, 1);
    descriptor_ = descriptor;
    const auto take = [](archive* caller, void* self, const void* bytes, size_t length) {
      const auto written = static_cast<Packer*>(self)->write(
          {static_cast<const char*>(bytes), length}, ZSTD_e_continue);
      if (!written)
        archive_set_error(caller, written.error().code, "%s", written.error().message.c_str());
      return written ? static_cast<la_ssize_t>(length) : -1;
    };
    TRY(check(archive_write_open(writer, this, nullptr, take, nullptr)));
    std::vector<Folder*> folders;
    for (auto& folder : listing.folders) folders.push_back(&folder);
    std::ranges::sort(folders, {}, [](const Folder* folder) {
      return std::pair(folder->destination, folder->new_name);
    });
    for (Folder* folder : folders) TRY(add_folder(*folder));
    TRY(check(archive_write_close(writer)));
    return write({}, ZSTD_e_end);
  }

 private:
  Result<> write(std::string_view bytes, ZSTD_EndDirective step) {
    if (!zstd_) return write_out(bytes);
    std::vector<char> block(ZSTD_CStreamOutSize());
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (size_t left = 1; step == ZSTD_e_end ? left > 0 : in.pos < in.size;) {
      ZSTD_outBuffer out{block.data(), block.size(), 0};
      left = ZSTD_compressStream2(zstd_.get(), &out, &in, step);
      if (ZSTD_isError(left) != 0)
        return fail("cannot write {}: {}", name_, ZSTD_getErrorName(left));
      TRY(write_out({block.data(), out.pos}));
    }
    return {};
  }

  // A file server's dirty pages count against the job's memory.
  Result<> write_out(std::string_view bytes) {
    TRY(write_all(descriptor_, bytes, name_));
    if ((dirty_ += bytes.size()) < 16U << 20U) return {};
    dirty_ = 0;
    return fdatasync(descriptor_) == 0 || errno == EINVAL ? Result<>{} : cannot("write", name_);
  }

  [[nodiscard]] Result<> check(la_ssize_t status) const {
    if (status >= ARCHIVE_WARN) return {};
    if (archive_errno(writer_.get()) > 0)
      return cannot("write", name_, archive_errno(writer_.get()));
    const char* cause = archive_error_string(writer_.get());
    return fail("cannot write {}: {}", name_, cause == nullptr ? "libarchive failed" : cause);
  }

  Result<> add_folder(Folder& folder) {
    if (folder.info && folder.destination != "/")
      TRY(add_header(folder.destination, *folder.info, ""));
    const Dir directory = TRY(Dir::open(folder.source));
    std::ranges::sort(folder.entries, {}, &Entry::name);
    for (auto& entry : folder.entries) {
      const std::string path = folder.source_of(entry);
      if (entry.info.is_link()) {
        TRY(add_header(folder.destination_of(entry), entry.info,
                       TRY(directory.read_link(entry.name))));
      } else {
        const Fd file = TRY(open_source(directory, entry, Access::force));
        entry.info = TRY(info_of(file.get(), path));
        TRY(add_header(folder.destination_of(entry), entry.info, ""));
        TRY(add_contents(file, path, entry.info.size));
      }
      meter_.finished_file();
    }
    return {};
  }

  Result<> add_header(const std::string& path, const FileInfo& info, const std::string& target) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> member(archive_entry_new(),
                                                                               archive_entry_free);
    archive_entry_copy_pathname(member.get(), path.c_str() + 1);
    archive_entry_set_mode(member.get(), info.mode);
    archive_entry_set_uid(member.get(), geteuid());
    archive_entry_set_gid(member.get(), getegid());
    archive_entry_set_mtime(member.get(), info.modified / kNanosecondsASecond, 0);
    archive_entry_set_size(member.get(),
                           info.is_regular() ? static_cast<la_int64_t>(info.size) : 0);
    if (info.is_link()) archive_entry_copy_symlink(member.get(), target.c_str());
    return check(archive_write_header(writer_.get(), member.get()));
  }

  Result<> add_contents(const Fd& file, const std::string& path, uint64_t left) {
    while (left > 0) {
      if (meter_.stopped()) return cannot("pack", path, ECANCELED);
      const ssize_t count = TEMP_FAILURE_RETRY(
          read(file.get(), block_.data(), std::min<uint64_t>(left, block_.size())));
      if (count < 0) return cannot("read", path);
      if (count == 0) return fail("{} changed while it was packed", path);
      const la_ssize_t written = archive_write_data(writer_.get(), block_.data(), count);
      TRY(check(written < 0 ? ARCHIVE_FATAL : ARCHIVE_OK));
      meter_.moved(count);
      left -= count;
    }
    return {};
  }

  const std::string& name_;
  Meter& meter_;
  int descriptor_ = -1;
  uint64_t dirty_ = 0;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd_{nullptr, ZSTD_freeCCtx};
  Utf8Names utf8_;
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(),
                                                                  archive_write_free};
  std::vector<char> block_ = std::vector<char>(1U << 20U);
};

}  // namespace

Result<> pack_archive(Listing& listing, int archive, const std::string& name, Meter& meter) {
  return Packer(name, meter).run(listing, archive);
}

}  // namespace stagehand
