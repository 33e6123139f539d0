#include "gpu/binary/binary.hpp"

#include <algorithm>

#include "gpu/binary/elf.hpp"
#include "gpu/binary/fatbin.hpp"
#include "gpu/binary/offload.hpp"
#include "sys/dir.hpp"

namespace stagehand {
namespace {

constexpr const char* kAmdSection = ".hip_fatbin";

// Keeps the containers that come before a surprise.
Result<> read_section(const ElfSection& section, std::vector<Container>& containers) {
  const auto read_container = section.name == kAmdSection ? read_offload_bundle : read_fatbin;
  for (Extent rest = TRY(section.contents.past_padding()); !rest.empty();) {
    Container container = TRY(read_container(rest));
    rest = TRY(TRY(rest.from(container.bytes)).past_padding());
    std::vector<Arch>& code = container.code;
    std::sort(code.begin(), code.end());
    code.erase(std::unique(code.begin(), code.end()), code.end());
    if (!code.empty()) containers.push_back(std::move(container));
  }
  return {};
}

Result<> read_device_code(const ElfFile& elf, std::vector<Container>& containers) {
  for (const auto& section : TRY(elf.sections({".nv_fatbin", "__nv_relfatbin", kAmdSection}))) {
    TRY(read_section(section, containers));
  }
  return {};
}

Failure not_elf(const std::string& path) {
  return Failure(Error{text("{} is not an ELF file", path), ENOEXEC});
}

}  // namespace

Result<Binary> read_binary(const std::string& path) {
  // Before opening, since that alone has effects on a FIFO or a device.
  if (!TRY(info_of(path)).is_regular()) return not_elf(path);
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  // Read-ahead would fetch the device code that lies between the headers.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  ReadBudget budget;
  return read_binary(file.get(), path, budget);
}

Result<Binary> read_binary(int descriptor, const std::string& path, ReadBudget& budget) {
  const Extent whole(descriptor, TRY(info_of(descriptor, path)).size, budget);
  const auto elf = ElfFile::open(descriptor, whole);
  if (!elf && elf.error().code == ENOEXEC) return not_elf(path);
  if (!elf && elf.error().code != 0) return cannot("read", path, elf.error().code);
  Binary binary;
  const bool has_linkage = elf && elf->read_linkage(binary);
  binary.understood = elf && read_device_code(*elf, binary.containers) && has_linkage;
  return binary;
}

}  // namespace stagehand
