// A slip in stagehand.yaml must not fail the jobs in the queue, so a node keeps the last good one.
#pragma once

#include "config/config.hpp"

namespace stagehand {

struct GoodSettings {
  std::string text;
  Config config;
  std::string fault{};  // what is wrong with the file, if these settings are older
};

// For root. It fails only if the node has never had good settings from that file.
Result<GoodSettings> good_settings(const std::string& path);

}  // namespace stagehand
