#include "gpu/binary/offload.hpp"

#include <algorithm>

#include "gpu/binary/offload_unpack.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";
constexpr size_t kLongestTable = 16384;  // some 200 targets
constexpr size_t kHashSize = 8;

// "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-". Old releases have one dash before the processor.
Result<std::vector<Arch>> target_of(std::string_view id) {
  constexpr std::string_view kTriple = "-amdgcn-amd-amdhsa-";
  const size_t triple = id.find(kTriple);
  const size_t processor = id.find("gfx", triple);
  if (processor == std::string_view::npos) return fail("{} is an unknown target", excerpt(id));
  return parse_arch(id.substr(processor));
}

// `bytes` starts a plain bundle that is at most `limit` long.
Result<Container> read_table(std::string_view bytes, uint64_t limit) {
  if (!bytes.starts_with(kPlainMagic)) return fail("a bundle has an unknown header");
  Container container;
  Strings modes{"xnack+", "xnack-", "sramecc-"};
  size_t at = kPlainMagic.size() + 8;
  for (uint64_t left = TRY(little_endian(bytes, kPlainMagic.size(), 8)); left > 0; --left) {
    const uint64_t offset = TRY(little_endian(bytes, at, 8));
    const uint64_t size = TRY(little_endian(bytes, at + 8, 8));
    const uint64_t id_size = TRY(little_endian(bytes, at + 16, 8));
    at += 24;
    if (id_size > bytes.size() - at || offset > limit || size > limit - offset) {
      return fail("a bundle's entry runs past the end");
    }
    const std::string_view id = bytes.substr(at, id_size);
    at += id_size;
    if (!id.starts_with("host-")) {
      for (const Arch arch : TRY(target_of(id))) container.code.push_back(arch);
      std::erase_if(modes, [&](const std::string& mode) { return !holds(id, mode); });
    }
    container.bytes = std::max(container.bytes, offset + size);
  }
  container.bytes = std::max<uint64_t>(container.bytes, at);
  if (!modes.empty()) container.mode = modes[0];
  return container;
}

Result<Container> read_compressed(const Extent& extent, std::string_view header) {
  const uint64_t version = TRY(little_endian(header, 4, 2));
  const uint64_t method = TRY(little_endian(header, 6, 2));
  if (version < 1 || version > 3 || method > 1) return fail("a bundle has an unknown compression");
  // Version 1 does not state its length, so only its last compressed byte tells where it ends.
  const bool has_length = version >= 2;
  const size_t width = version == 3 ? 8 : 4;
  const size_t plain_size_at = has_length ? 8 + width : 8;
  const size_t data_at = plain_size_at + width + kHashSize;
  const Extent whole =
      TRY(extent.part(0, has_length ? TRY(little_endian(header, 8, width)) : extent.size()));
  const Unpacked unpacked =
      TRY(unpack(TRY(whole.from(data_at)), method == 0 ? Compression::zlib : Compression::zstd,
                 kLongestTable, has_length ? Unpack::head : Unpack::all));
  Container container =
      TRY(read_table(unpacked.head, TRY(little_endian(header, plain_size_at, width))));
  container.bytes = has_length ? whole.size() : data_at + unpacked.consumed;
  return container;
}

}  // namespace

Result<Container> read_offload_bundle(const Extent& extent) {
  const std::string head = TRY(extent.head(kLongestTable));
  if (head.starts_with(kCompressedMagic)) return read_compressed(extent, head);
  return read_table(head, extent.size());
}

}  // namespace stagehand
