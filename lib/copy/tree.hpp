#pragma once

#include <functional>
#include <map>

#include "copy/listing.hpp"

namespace stagehand {

// By name, and so each directory before what is in it. The top has the empty name.
using Tree = std::map<std::string, FileInfo>;
Result<Tree> list_tree(const std::string& top,
                       const std::function<bool(const std::string& name)>& is_left_out = {});

}  // namespace stagehand
