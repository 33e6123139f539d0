// What a program or library holds for a GPU, and which libraries it needs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/arch.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// One fatbin or offload bundle: the same kernels, built for several GPUs.
struct Container {
  std::vector<Arch> code;  // sorted and never empty; LTO, which only a linker reads, is left out
  uint64_t bytes = 0;      // in the file, headers included
  int ptx_isa = 0;         // the lowest PTX ISA in it, 78 for 7.8; 0 if it has no PTX
  std::string mode{};      // such as "xnack+", if all its code is for an AMD GPU in that mode

  static void members(auto& self, auto each) {
    each("code", self.code);
    each("bytes", self.bytes);
    each("isa", self.ptx_isa);
    each("mode", self.mode);
  }
};

struct Binary {
  Strings needed;
  Strings search_path;  // DT_RUNPATH, or else DT_RPATH, with $ORIGIN not expanded
  bool is_runpath = false;
  std::string soname;
  std::vector<Container> containers;
  bool understood = true;  // false after any surprise in the device code: the verdict is unknown

  static void members(auto& self, auto each) {
    each("needed", self.needed);
    each("path", self.search_path);
    each("runpath", self.is_runpath);
    each("soname", self.soname);
    each("container", self.containers);
    each("understood", self.understood);
  }
};

}  // namespace stagehand
