// The bytes of an archive, decompressed, with its checksum held to. libarchive alone does not check
// that of gzip, and stops before it reaches any other's.
#pragma once

#include <archive.h>
#include <zlib.h>

#include <memory>
#include <vector>

#include "sys/fd.hpp"

namespace stagehand {

class ArchiveInput {
 public:
  ArchiveInput(int descriptor, const std::string& name) : descriptor_(descriptor), name_(name) {}

  // Gives whether it is a zip.
  Result<bool> start();
  // Lets a reader of tar and zip read from it.
  int feed(archive* reader);
  // Reads to the end.
  Result<> finish();
  // Of the compressed bytes.
  [[nodiscard]] uint64_t consumed() const;

 private:
  la_ssize_t read_gzip(archive* caller, const void** bytes);
  la_ssize_t read_plain(archive* caller, const void** bytes);

  int descriptor_;
  const std::string& name_;
  std::vector<char> block_ = std::vector<char>(1U << 18U);
  std::unique_ptr<gzFile_s, decltype(&gzclose)> gzip_{nullptr, gzclose};  // passes all else through
  std::unique_ptr<archive, decltype(&archive_read_free)> others_{archive_read_new(),
                                                                 archive_read_free};
  std::string_view first_;
};

// What libarchive says is wrong.
Failure cannot_unpack(archive* reader, const std::string& name);

}  // namespace stagehand
