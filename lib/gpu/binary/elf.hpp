// The sections of an ELF file, and what it asks of the dynamic loader.
#pragma once

#include <memory>
#include <vector>

#include "gpu/binary/binary_extent.hpp"
#include "gpu/binary/contents.hpp"

struct Elf;

namespace stagehand {

struct ElfSection {
  std::string name;
  Extent contents;
};

// libelf reads the tables. Strings come from the extent, as libelf would load megabytes for one.
class ElfFile {
 public:
  // The extent is the whole of the file. Fails with the code ENOEXEC if that has no ELF magic.
  static Result<ElfFile> open(int descriptor, const Extent& file);

  // Those with one of the names. Fails if the file has no table of sections.
  [[nodiscard]] Result<std::vector<ElfSection>> sections(const Strings& names) const;
  // The bytes of a constant that the file exports.
  [[nodiscard]] Result<std::string> constant(std::string_view name) const;
  // Sets needed, search_path, is_runpath and soname.
  Result<> read_linkage(Binary& binary) const;

 private:
  ElfFile(Elf* elf, const Extent& file);
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  Extent file_;
};

}  // namespace stagehand
