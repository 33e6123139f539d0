// What the targets for read_binary share: sound device code, and what must hold for any file.
#pragma once

#include <algorithm>
#include <cassert>

#include "../tools/gpu_binary_writer.hpp"
#include "gpu/binary/binary.hpp"
#include "sys/fd.hpp"

namespace stagehand::test {

inline Strings sound_sections() {
  const std::string cuda = fatbin(parse_container("sm_90a,compute_100f,bytes=200").value());
  const std::string hip = offload_bundle({"host-x", "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"}, 160);
  Strings sections{cuda + cuda, hip + '\0' + hip};
  for (const int version : {1, 2, 3}) {
    for (const Packing packing : {Packing::zlib, Packing::zstd}) {
      sections.push_back(compressed_bundle(hip, version, packing) + hip);
    }
  }
  return sections;
}

inline void check_binary(std::string_view bytes) {
  const Fd file = memory_file(bytes).value();
  const auto binary = read_binary(text("/proc/self/fd/{}", file.get()));
  assert(binary.has_value() == bytes.starts_with("\177ELF"));
  if (!binary) return;
  for (const Container& container : binary->containers) {
    assert(container.bytes > 0 && container.bytes <= bytes.size());
    assert(!container.code.empty());
    const auto is_ptx = [](const Arch& arch) { return arch.kind == Arch::Kind::ptx; };
    assert(std::ranges::any_of(container.code, is_ptx) == (container.ptx_isa != 0));
  }
}

}  // namespace stagehand::test
