#include "gpu/binary/elf.hpp"

#include <gelf.h>

#include <algorithm>
#include <optional>

namespace stagehand {
namespace {

constexpr size_t kLongestSectionNames = 4U << 20U;
constexpr size_t kLongestDynamicTable = 64U << 10U;
constexpr size_t kLongestName = 4096;
constexpr size_t kLongestSearchPath = 1U << 20U;  // Spack lists a directory for each dependency

Failure damaged() { return fail("the ELF headers are damaged"); }

// Only object files count their sections outside the header, and libelf allocates for any count.
Result<bool> has_extended_count(std::string_view header) {
  const bool wide = TRY(little_endian(header, EI_CLASS, 1)) == ELFCLASS64;
  const size_t count = wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum);
  const size_t table = wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff);
  return TRY(little_endian(header, count, 2)) == 0 &&
         TRY(little_endian(header, table, wide ? 8 : 4)) != 0;
}

// libelf reads these by itself. Images hold 64-bit programs.
Result<> fetch_tables(std::string_view header, const Extent& file) {
  const auto field = [&](size_t offset, size_t width) {
    return little_endian(header, offset, width).value_or(0);
  };
  TRY(TRY(file.from(field(offsetof(Elf64_Ehdr, e_phoff), 8)))
          .head(field(offsetof(Elf64_Ehdr, e_phnum), 2) * sizeof(Elf64_Phdr)));
  TRY(TRY(file.from(field(offsetof(Elf64_Ehdr, e_shoff), 8)))
          .head(field(offsetof(Elf64_Ehdr, e_shnum), 2) * sizeof(Elf64_Shdr)));
  return {};
}

Result<std::string> string_at(const Extent& table, uint64_t offset, size_t longest) {
  const Extent rest = TRY(table.from(offset));
  for (size_t size = 256; size <= longest; size *= 16) {
    const std::string bytes = TRY(rest.head(size));
    const size_t end = bytes.find('\0');
    if (end != std::string::npos) return bytes.substr(0, end);
  }
  return damaged();
}

Result<std::vector<GElf_Phdr>> segments_of(Elf* elf) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr || header.e_phnum == PN_XNUM) return damaged();
  std::vector<GElf_Phdr> segments(header.e_phnum);
  for (int i = 0; i < header.e_phnum; ++i) {
    if (gelf_getphdr(elf, i, &segments[i]) == nullptr) return damaged();
  }
  return segments;
}

Result<std::vector<GElf_Dyn>> tags_of(Elf* elf, const GElf_Phdr& dynamic) {
  if (dynamic.p_filesz > kLongestDynamicTable) return damaged();
  Elf_Data* table = elf_getdata_rawchunk(elf, static_cast<int64_t>(dynamic.p_offset),
                                         dynamic.p_filesz, ELF_T_DYN);
  if (table == nullptr) return damaged();
  std::vector<GElf_Dyn> tags;
  GElf_Dyn tag;
  for (int i = 0; gelf_getdyn(table, i, &tag) != nullptr && tag.d_tag != DT_NULL; ++i) {
    tags.push_back(tag);
  }
  return tags;
}

std::optional<uint64_t> value_of(const std::vector<GElf_Dyn>& tags, int64_t wanted) {
  const auto tag = std::ranges::find(tags, wanted, &GElf_Dyn::d_tag);
  return tag == tags.end() ? std::nullopt : std::optional(tag->d_un.d_val);
}

// What the loader would put at an address, up to the end of that segment.
Result<Extent> loaded_at(uint64_t address, const std::vector<GElf_Phdr>& segments,
                         const Extent& file) {
  for (const GElf_Phdr& segment : segments) {
    const uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || address < segment.p_vaddr || offset >= segment.p_filesz) {
      continue;
    }
    return TRY(file.part(segment.p_offset, segment.p_filesz)).from(offset);
  }
  return damaged();
}

}  // namespace

ElfFile::ElfFile(Elf* elf, const Extent& file) : elf_(elf, elf_end), file_(file) {}

Result<ElfFile> ElfFile::open(int descriptor, const Extent& file) {
  const std::string header = TRY(file.head(sizeof(Elf64_Ehdr)));
  if (!header.starts_with(ELFMAG)) return Failure(Error{"not an ELF file", ENOEXEC});
  if (TRY(has_extended_count(header))) return fail("the file has too many sections");
  if (file.budget().fetch) TRY(fetch_tables(header, file));
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  ElfFile opened(elf_begin(descriptor, ELF_C_READ, nullptr), file);
  if (elf_kind(opened.elf_.get()) != ELF_K_ELF) return damaged();
  return opened;
}

Result<std::vector<ElfSection>> ElfFile::sections(const Strings& names) const {
  Elf* elf = elf_.get();
  size_t index = 0;
  GElf_Shdr header;
  if (elf_getshdrstrndx(elf, &index) != 0 || index == SHN_UNDEF ||
      gelf_getshdr(elf_getscn(elf, index), &header) == nullptr) {
    return fail("the file has no table of sections");
  }
  const Extent table = TRY(file_.part(header.sh_offset, header.sh_size));
  const std::string all_names = TRY(table.head(kLongestSectionNames));

  std::vector<ElfSection> found;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_name >= all_names.size()) {
      return damaged();
    }
    const std::string_view rest = std::string_view(all_names).substr(header.sh_name, kLongestName);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (!has(names, name)) continue;
    if (header.sh_type == SHT_NOBITS) return fail("the section {} is not in the file", name);
    const Extent contents = TRY(file_.part(header.sh_offset, header.sh_size));
    found.push_back({std::string(name), contents});
  }
  return found;
}

Result<std::string> ElfFile::constant(std::string_view name) const {
  Elf* elf = elf_.get();
  GElf_Shdr header;
  GElf_Sym symbol;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* table = elf_getdata(section, nullptr);
    for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      const char* known_as = elf_strptr(elf, header.sh_link, symbol.st_name);
      if (known_as == nullptr || known_as != name || symbol.st_shndx == SHN_UNDEF) continue;
      const auto segments = TRY(segments_of(elf));
      return TRY(loaded_at(symbol.st_value, segments, file_)).head(symbol.st_size);
    }
  }
  return fail("it has no {}", name);
}

// From the segments, as the loader does: they outlive `strip` and stay true after `patchelf`.
Result<> ElfFile::read_linkage(Binary& binary) const {
  const auto segments = TRY(segments_of(elf_.get()));
  const auto dynamic = std::ranges::find(segments, GElf_Word{PT_DYNAMIC}, &GElf_Phdr::p_type);
  if (dynamic == segments.end()) return {};
  TRY(TRY(file_.part(dynamic->p_offset, dynamic->p_filesz)).head(kLongestDynamicTable));
  const auto tags = TRY(tags_of(elf_.get(), *dynamic));
  const auto address = value_of(tags, DT_STRTAB);
  if (!address) return damaged();
  const Extent strings = TRY(loaded_at(*address, segments, file_));

  for (const GElf_Dyn& tag : tags) {
    if (tag.d_tag != DT_NEEDED) continue;
    binary.needed.push_back(TRY(string_at(strings, tag.d_un.d_val, kLongestName)));
  }
  if (const auto soname = value_of(tags, DT_SONAME)) {
    binary.soname = TRY(string_at(strings, *soname, kLongestName));
  }
  binary.is_runpath = value_of(tags, DT_RUNPATH).has_value();
  if (const auto path = value_of(tags, binary.is_runpath ? DT_RUNPATH : DT_RPATH)) {
    binary.search_path = split(TRY(string_at(strings, *path, kLongestSearchPath)), ":");
  }
  return {};
}

}  // namespace stagehand
