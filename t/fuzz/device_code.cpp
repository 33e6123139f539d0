// Any bytes as a section of a sound file, so that every run reaches the readers of device code.
#include "check_binary.hpp"
#include "seeds.hpp"

using namespace stagehand::test;

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  return write_seeds(sound_sections());
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (const char* section : {".nv_fatbin", ".hip_fatbin"}) {
    check_binary(elf_file({.sections = {{section, bytes}}}));
  }
  return 0;
}
