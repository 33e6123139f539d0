// What large libraries in images hold, in ~/.cache/stagehand: to find out takes seconds of
// decompression.
#pragma once

#include <functional>

#include "gpu/binary/contents.hpp"
#include "sys/result.hpp"

namespace stagehand {

Result<Binary> cached_binary(const std::string& identity,
                             const std::function<Result<Binary>()>& read);

}  // namespace stagehand
