#include "gpu/binary/fatbin.hpp"

namespace stagehand {
namespace {

constexpr uint64_t kMagic = 0xBA55ED50;
constexpr size_t kContainerHeader = 16;
constexpr size_t kEntryHeader = 48;  // at least
constexpr uint64_t kPtx = 1;
constexpr uint64_t kCubin = 2;
constexpr uint64_t kLto = 8;
constexpr uint64_t kThisChipOnly = 0x100000;
constexpr uint64_t kThisFamilyOnly = 0x200000;

Result<Arch> arch_of(std::string_view header, Arch::Kind kind) {
  const uint64_t number = TRY(little_endian(header, 28, 4));
  const uint64_t suffix = TRY(little_endian(header, 40, 8)) & (kThisChipOnly | kThisFamilyOnly);
  if (number < 10 || number > 299 || suffix == (kThisChipOnly | kThisFamilyOnly)) {
    return fail("a fatbin entry has an unknown architecture");
  }
  Arch arch{.kind = kind, .number = static_cast<int>(number)};
  if (suffix != 0) arch.suffix = suffix == kThisChipOnly ? 'a' : 'f';
  return arch;
}

Result<int> ptx_isa_of(std::string_view header) {
  const uint64_t minor = TRY(little_endian(header, 24, 2));
  const uint64_t major = TRY(little_endian(header, 26, 2));
  if (major < 1 || major > 99 || minor > 9) return fail("a fatbin entry has an unknown PTX ISA");
  return static_cast<int>(10 * major + minor);
}

Result<> add_entry(std::string_view header, Container& container) {
  const uint64_t kind = TRY(little_endian(header, 0, 2));
  if (kind == kLto) return {};
  if (kind != kPtx && kind != kCubin) return fail("a fatbin entry has the unknown kind {}", kind);
  container.code.push_back(
      TRY(arch_of(header, kind == kPtx ? Arch::Kind::ptx : Arch::Kind::cubin)));
  if (kind == kPtx) {
    const int isa = TRY(ptx_isa_of(header));
    if (container.ptx_isa == 0 || isa < container.ptx_isa) container.ptx_isa = isa;
  }
  return {};
}

}  // namespace

Result<Container> read_fatbin(const Extent& extent) {
  const std::string header = TRY(extent.head(kContainerHeader));
  if (TRY(little_endian(header, 0, 4)) != kMagic || TRY(little_endian(header, 4, 2)) != 1 ||
      TRY(little_endian(header, 6, 2)) != kContainerHeader) {
    return fail("a fatbin has an unknown header");
  }
  Extent entries = TRY(extent.part(kContainerHeader, TRY(little_endian(header, 8, 8))));
  Container container;
  container.bytes = kContainerHeader + entries.size();
  while (!entries.empty()) {
    const std::string entry = TRY(entries.head(kEntryHeader));
    const uint64_t header_size = TRY(little_endian(entry, 4, 4));
    if (header_size < kEntryHeader) return fail("a fatbin entry has a short header");
    entries = TRY(entries.from(header_size));
    entries = TRY(entries.from(TRY(little_endian(entry, 8, 8))));
    TRY(add_entry(entry, container));
  }
  return container;
}

}  // namespace stagehand
