#include "gpu/binary/binary_cache.hpp"

#include <config.h>
#include <unistd.h>

#include <algorithm>

#include "sys/identity.hpp"
#include "sys/record.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Result<Binary> cached_binary(const std::string& identity,
                             const std::function<Result<Binary>()>& read) {
  const auto directory = account_of(geteuid()).and_then(
      [](const Account& account) { return Dir::make(account.home + "/.cache/stagehand", 0700); });
  const std::string name = digest(PACKAGE_VERSION + identity);
  if (!directory) return read();
  auto binary = decode_record<Binary>(read_file(directory->path_of(name)).value_or(""), name);
  const auto has_code = [](const Container& container) { return !container.code.empty(); };
  if (binary && std::ranges::all_of(binary->containers, has_code)) return binary;
  binary = read();
  if (binary && binary->understood)
    best_effort(replace_file(*directory, name, encode_record(*binary), 0600, Durability::cached));
  return binary;
}

}  // namespace stagehand
