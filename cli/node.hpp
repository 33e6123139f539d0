// "stagehand node ACTION": what the plugin and root ask of the program, as a job's user. It is
// not for people to call.
#pragma once

#include <string_view>

namespace stagehand::cli {

int serve_node(std::string_view action);

}  // namespace stagehand::cli
