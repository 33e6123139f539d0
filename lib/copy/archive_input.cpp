#include "copy/archive_input.hpp"

#include <unistd.h>

#include <array>

namespace stagehand {
namespace {

constexpr std::string_view kZip = "PK\3\4";

}  // namespace

Failure cannot_unpack(archive* reader, const std::string& name) {
  const char* cause = archive_error_string(reader);
  return fail("cannot unpack {}: {}", name, cause == nullptr ? "it is damaged" : cause);
}

Result<bool> ArchiveInput::start() {
  // A zip has its modes and links at its end, and checks each member by itself.
  std::array<char, kZip.size()> magic{};
  if (pread(descriptor_, magic.data(), magic.size(), 0) > 0 &&
      std::string_view(magic.data(), magic.size()) == kZip)
    return true;
  gzip_.reset(gzdopen(fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), "r"));
  if (!gzip_) return cannot("read", name_);
  gzbuffer(gzip_.get(), block_.size() / 2);
  archive* reader = others_.get();
  for (const auto support : {archive_read_support_filter_zstd, archive_read_support_filter_xz,
                             archive_read_support_filter_bzip2, archive_read_support_format_raw}) {
    support(reader);
  }
  const auto read = [](archive* caller, void* self, const void** bytes) {
    return static_cast<ArchiveInput*>(self)->read_gzip(caller, bytes);
  };
  archive_entry* whole = nullptr;
  const void* bytes = nullptr;
  if (archive_read_open(reader, this, nullptr, read, nullptr) != ARCHIVE_OK ||
      archive_read_next_header(reader, &whole) != ARCHIVE_OK) {
    return cannot_unpack(reader, name_);
  }
  const la_ssize_t length = read_plain(nullptr, &bytes);
  if (length < 0) return cannot_unpack(reader, name_);
  first_ = {static_cast<const char*>(bytes), static_cast<size_t>(length)};
  return first_.starts_with(kZip);
}

int ArchiveInput::feed(archive* reader) {
  if (!gzip_) return archive_read_open_fd(reader, descriptor_, block_.size());
  const auto read = [](archive* caller, void* self, const void** bytes) {
    return static_cast<ArchiveInput*>(self)->read_plain(caller, bytes);
  };
  return archive_read_open(reader, this, nullptr, read, nullptr);
}

Result<> ArchiveInput::finish() {
  const void* bytes = nullptr;
  la_ssize_t length = 0;
  while (gzip_ && (length = read_plain(nullptr, &bytes)) > 0) {
  }
  return length == 0 ? Result<>{} : cannot_unpack(others_.get(), name_);
}

uint64_t ArchiveInput::consumed() const {
  const off_t place = lseek(descriptor_, 0, SEEK_CUR);
  return place >= 0 ? place : archive_filter_bytes(others_.get(), -1);
}

la_ssize_t ArchiveInput::read_gzip(archive* caller, const void** bytes) {
  *bytes = block_.data();
  const int length = gzread(gzip_.get(), block_.data(), block_.size());
  int code = Z_OK;
  const std::string_view cause = gzerror(gzip_.get(), &code);
  if (code == Z_OK) return length;
  archive_set_error(caller, EIO, "%s", std::string(cause.substr(cause.find(": ") + 2)).c_str());
  return ARCHIVE_FATAL;
}

la_ssize_t ArchiveInput::read_plain(archive* caller, const void** bytes) {
  if (!first_.empty()) {
    *bytes = first_.data();
    return static_cast<la_ssize_t>(std::exchange(first_, {}).size());
  }
  size_t length = 0;
  la_int64_t offset = 0;
  const int status = archive_read_data_block(others_.get(), bytes, &length, &offset);
  if (status == ARCHIVE_OK || status == ARCHIVE_EOF) return static_cast<la_ssize_t>(length);
  if (caller != nullptr) archive_copy_error(caller, others_.get());
  return ARCHIVE_FATAL;
}

}  // namespace stagehand
