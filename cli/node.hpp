// "stagehand node ACTION": what the plugin asks of the program. It is not for people to call.
#pragma once

#include <string_view>

namespace stagehand::cli {

int serve_node(std::string_view action);

}  // namespace stagehand::cli
