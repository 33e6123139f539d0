#include "store/settings.hpp"

#include "store/stores.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Result<GoodSettings> good_settings(const std::string& path) {
  // The copy is in the default state_dir, since only good settings could name the site's own.
  const std::string directory = ScratchSettings{}.state_dir;
  const std::string name = "settings." + digest(path);
  const auto kept = read_file(directory + "/" + name);
  const auto contents = read_config(path);
  auto config =
      contents.and_then([&](const std::string& now) { return parse_typed_config(now, path); });
  if (!config) {
    auto older = kept.and_then([&](const std::string& then) { return parse_config(then, path); });
    if (!older) return Failure(config.error());
    return GoodSettings{*kept, std::move(*older), config.error().message};
  }
  // A file that is being replaced may be missing for a moment.
  if (kept != contents.value() && !contents->empty()) {
    best_effort(open_private(directory, kStoreMode).and_then([&](const Dir& state) {
      return replace_file(state, name, *contents, 0600, Durability::cached);
    }));
  }
  return GoodSettings{*contents, std::move(*config)};
}

}  // namespace stagehand
