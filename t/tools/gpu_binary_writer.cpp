#include "gpu_binary_writer.hpp"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

namespace stagehand::test {
namespace {

// Not zero, so that a reader cannot take addresses for offsets.
constexpr uint64_t kLoadAddress = 0x400000;

void pad(std::string& bytes, size_t alignment) {
  bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
}

template <class T>
std::string bytes_of(const T& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

uint32_t add_string(std::string& table, const std::string& value) {
  const size_t offset = table.size();
  table += value + '\0';
  return offset;
}

std::string fatbin_entry(const Arch& arch, int ptx_isa, uint64_t payload) {
  const bool is_ptx = arch.kind == Arch::Kind::ptx;
  const int version = is_ptx ? ptx_isa : 17;
  std::string entry(is_ptx ? 80 : 64, '\0');
  put(entry, 0, 2, is_ptx ? 1 : 2);
  put(entry, 2, 2, 0x101);
  put(entry, 4, 4, entry.size());
  put(entry, 8, 8, payload);
  put(entry, 24, 2, version % 10);
  put(entry, 26, 2, version / 10);
  put(entry, 28, 4, arch.number);
  put(entry, 40, 8,
      0x2011U | (arch.suffix == 'a' ? 0x100000U : 0) | (arch.suffix == 'f' ? 0x200000U : 0));
  return entry + std::string(payload, 'x');
}

std::string compress_with(Packing packing, const std::string& plain) {
  uLongf size = std::max<size_t>(compressBound(plain.size()), ZSTD_compressBound(plain.size()));
  std::string packed(size, '\0');
  if (packing == Packing::zstd) {
    size = ZSTD_compress(packed.data(), size, plain.data(), plain.size(), 1);
  } else {
    compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
              reinterpret_cast<const Bytef*>(plain.data()), plain.size(), 1);
  }
  packed.resize(size);
  return packed;
}

class ElfWriter {
 public:
  Elf64_Shdr add(const std::string& name, uint32_t type, const std::string& contents) {
    pad(file_, 8);
    Elf64_Shdr header{};
    header.sh_name = add_string(names_, name);
    header.sh_type = type;
    header.sh_addr = kLoadAddress + file_.size();
    header.sh_offset = file_.size();
    header.sh_size = contents.size();
    header.sh_link = type == SHT_DYNAMIC ? 1 : 0;
    file_ += contents;
    sections_.push_back(header);
    return header;
  }

  std::string finish(const Elf64_Shdr& dynamic) {
    add(".shstrtab", SHT_STRTAB, names_ + ".shstrtab" + '\0');
    pad(file_, 8);
    const Elf64_Ehdr header{
        .e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_entry = 0,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_shoff = file_.size(),
        .e_flags = 0,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 2,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(sections_.size()),
        .e_shstrndx = static_cast<uint16_t>(sections_.size() - 1)};
    const Elf64_Phdr load{PT_LOAD, PF_R, 0, kLoadAddress, 0, file_.size(), file_.size(), 4096};
    const Elf64_Phdr table{PT_DYNAMIC,      PF_R, dynamic.sh_offset,
                           dynamic.sh_addr, 0,    dynamic.sh_size,
                           dynamic.sh_size, 8};
    file_.replace(0, kHeaders, bytes_of(header) + bytes_of(load) + bytes_of(table));
    for (const Elf64_Shdr& section : sections_) file_ += bytes_of(section);
    return file_;
  }

 private:
  static constexpr size_t kHeaders = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  std::string file_ = std::string(kHeaders, '\0');
  std::string names_ = std::string(1, '\0');
  std::vector<Elf64_Shdr> sections_ = std::vector<Elf64_Shdr>(1);
};

}  // namespace

void ElfSpec::add(const ContainerSpec& container) {
  const bool is_amd = container.code.at(0).kind == Arch::Kind::amd;
  const std::string name = is_amd ? ".hip_fatbin" : ".nv_fatbin";
  auto section = std::ranges::find(sections, name, &Section::name);
  if (section == sections.end()) section = sections.insert(section, {name, ""});
  pad(section->contents, is_amd ? 4096 : 8);
  Strings ids{"host-x86_64-unknown-linux--"};
  for (const Arch& arch : container.code) ids.push_back("hipv4-amdgcn-amd-amdhsa--" + arch.name());
  section->contents += is_amd ? offload_bundle(ids, container.bytes) : fatbin(container);
}

Result<ContainerSpec> parse_container(std::string_view typed) {
  ContainerSpec container;
  for (std::string word : split(typed, ",")) {
    const bool is_isa = word.starts_with("isa=");
    if (!is_isa && !word.starts_with("bytes=")) {
      for (const Arch& arch : TRY(parse_arch(word))) container.code.push_back(arch);
      continue;
    }
    if (is_isa) std::erase(word, '.');
    const int64_t number = to_integer(word.substr(word.find('=') + 1)).value_or(-1);
    if (number < 0) return fail("{} needs a number", excerpt(word));
    if (is_isa) container.ptx_isa = static_cast<int>(number);
    if (!is_isa) container.bytes = number;
  }
  if (container.code.empty()) return fail("{} names no architecture", excerpt(typed));
  return container;
}

void put(std::string& bytes, size_t offset, size_t width, uint64_t value) {
  bytes.resize(std::max(bytes.size(), offset + width));
  for (size_t i = 0; i < width; ++i) bytes[offset + i] = static_cast<char>(value >> (8 * i));
}

std::string fatbin(const ContainerSpec& container) {
  uint64_t headers = 16;
  for (const Arch& arch : container.code) headers += fatbin_entry(arch, 0, 0).size();
  uint64_t spare = std::max(container.bytes, headers) - headers;
  std::string bytes(16, '\0');
  size_t left = container.code.size();
  for (const Arch& arch : container.code) {
    const uint64_t payload = spare / left--;
    spare -= payload;
    bytes += fatbin_entry(arch, container.ptx_isa, payload);
  }
  put(bytes, 0, 4, 0xBA55ED50);
  put(bytes, 4, 2, 1);
  put(bytes, 6, 2, 16);
  put(bytes, 8, 8, bytes.size() - 16);
  return bytes;
}

std::string offload_bundle(const Strings& ids, uint64_t bytes) {
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
  put(bundle, 24, 8, ids.size());
  uint64_t table = bundle.size();
  for (const std::string& id : ids) table += 24 + id.size();
  const uint64_t payload = std::max(bytes, table) - table;
  for (const std::string& id : ids) {
    put(bundle, bundle.size(), 8, table);
    put(bundle, bundle.size(), 8, &id == &ids.back() ? payload : 0);
    put(bundle, bundle.size(), 8, id.size());
    bundle += id;
  }
  return bundle + std::string(payload, 'x');
}

std::string compressed_bundle(const std::string& bundle, int version, Packing packing) {
  const std::string packed = compress_with(packing, bundle);
  const size_t width = version >= 3 ? 8 : 4;
  std::string header = "CCOB";
  put(header, 4, 2, version);
  put(header, 6, 2, packing == Packing::zstd ? 1 : 0);
  if (version >= 2) put(header, 8, width, 16 + 2 * width + packed.size());
  put(header, header.size(), width, bundle.size());
  return header + "the hash" + packed;
}

std::string elf_file(const ElfSpec& spec) {
  std::string strings(1, '\0');
  std::string table;
  const auto add_tag = [&](int64_t tag, uint64_t value) {
    table += bytes_of(Elf64_Dyn{tag, {value}});
  };
  for (const std::string& name : spec.needed) add_tag(DT_NEEDED, add_string(strings, name));
  if (!spec.soname.empty()) add_tag(DT_SONAME, add_string(strings, spec.soname));
  if (!spec.runpath.empty()) add_tag(DT_RUNPATH, add_string(strings, spec.runpath));
  if (!spec.rpath.empty()) add_tag(DT_RPATH, add_string(strings, spec.rpath));

  ElfWriter writer;
  add_tag(DT_STRTAB, writer.add(".dynstr", SHT_STRTAB, strings).sh_addr);
  add_tag(DT_STRSZ, strings.size());
  add_tag(DT_NULL, 0);
  const Elf64_Shdr dynamic = writer.add(".dynamic", SHT_DYNAMIC, table);
  for (const Section& section : spec.sections) {
    writer.add(section.name, SHT_PROGBITS, section.contents);
  }
  return writer.finish(dynamic);
}

}  // namespace stagehand::test
