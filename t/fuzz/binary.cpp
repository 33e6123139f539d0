// Any bytes as a whole file: the ELF reader, and the readers of the sections that it finds.
#include "check_binary.hpp"
#include "seeds.hpp"

using namespace stagehand::test;

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  stagehand::Strings files;
  for (const std::string& code : sound_sections()) {
    files.push_back(elf_file({.needed = {"liba.so", "libb.so"},
                              .runpath = "$ORIGIN:/lib",
                              .rpath = "/old",
                              .soname = "libc.so",
                              .sections = {{files.empty() ? ".nv_fatbin" : ".hip_fatbin", code}}}));
  }
  return write_seeds(files);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check_binary({reinterpret_cast<const char*>(data), size});
  return 0;
}
