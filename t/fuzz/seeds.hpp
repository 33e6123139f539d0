// First inputs, made by the target itself so that no binary files are kept.
#pragma once

#include <cstdlib>
#include <fstream>

#include "sys/strings.hpp"

namespace stagehand::test {

// For LLVMFuzzerInitialize. ./dev fuzz names the corpus directory.
inline int write_seeds(const Strings& seeds) {
  const char* corpus = std::getenv("STAGEHAND_FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  for (const std::string& seed : seeds) std::ofstream(corpus + ("/" + digest(seed))) << seed;
  return 0;
}

}  // namespace stagehand::test
