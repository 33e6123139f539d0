// Small ELF files with device code, for tests. They hold headers only, and cannot be run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/arch.hpp"
#include "sys/strings.hpp"

namespace stagehand::test {

struct ContainerSpec {
  std::vector<Arch> code;
  uint64_t bytes = 65536;  // more, if the headers need it
  int ptx_isa = 60;
};

struct Section {
  std::string name;
  std::string contents;
};

struct ElfSpec {
  Strings needed{};
  std::string runpath{};
  std::string rpath{};
  std::string soname{};
  std::vector<Section> sections{};

  // To .hip_fatbin if its code is AMD's, or else to .nv_fatbin.
  void add(const ContainerSpec& container);
};

enum class Packing : uint8_t { zlib, zstd };

// "sm_70,compute_70,isa=7.8,bytes=4096", or "gfx908,gfx90a".
Result<ContainerSpec> parse_container(std::string_view typed);

// Stores a little-endian number, and lengthens the bytes if it must.
void put(std::string& bytes, size_t offset, size_t width, uint64_t value);
std::string fatbin(const ContainerSpec& container);
std::string offload_bundle(const Strings& ids, uint64_t bytes = 0);
std::string compressed_bundle(const std::string& bundle, int version, Packing packing);
std::string elf_file(const ElfSpec& spec);

}  // namespace stagehand::test
