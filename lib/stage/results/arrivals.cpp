#include "stage/results/arrivals.hpp"

#include <algorithm>

#include "stage/source.hpp"
#include "sys/path.hpp"

namespace stagehand {

// An object keeps no time of ours, so any of that name counts.
bool Arrivals::is_listed(const std::string& address) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = listed_.try_emplace(std::string(parent_path(address)));
  if (is_new) {
    const auto names = source_at(address).names_in(place->first, {context_.environment});
    if (!names) problems_.add(names.error());
    if (names) place->second.emplace(names->begin(), names->end());
  }
  return !place->second || place->second->contains(std::string(base_name(address)));
}

// In place, as unstaged, a file is others' to change or remove from the moment that it is there.
bool Arrivals::is_given_away(const std::string& path) const {
  return context_.layout.is_in_place() && path_below(context_.origin, path) &&
         is_directory(context_.origin);
}

bool Arrivals::is_there(std::string_view name, const FileInfo& info, const std::string& path) {
  if (!source_at(path).is_mounted()) return is_listed(path);
  if (is_given_away(path)) return true;
  return std::ranges::any_of(
      Strings{path, path + context_.suffix()}, [&](const std::string& place) {
        const auto there = fresh_info_of(place, info.is_link() ? Links::keep : Links::follow);
        return there && (manifest_.knows(fact::wrote(name, place, *there)) ||
                         (there->size == info.size && there->modified == info.modified));
      });
}

// What went to another directory is entered with no path.
bool Arrivals::is_proven(const Fact& sent, const Fact& sent_elsewhere,
                         const std::function<bool()>& is_seen) const {
  if (verify_ == Verify::manifest && manifest_.knows(sent_elsewhere)) return true;
  return verify_ != Verify::none && manifest_.knows(sent) &&
         (verify_ != Verify::destination || is_seen());
}

bool Arrivals::has_file(std::string_view name, const FileInfo& info, const std::string& path) {
  return is_proven(fact::delivered(name, info, path), fact::delivered(name, info, ""),
                   [&] { return is_there(name, info, path); });
}

bool Arrivals::has_directory(std::string_view name, const std::string& path) const {
  return is_proven(fact::delivered_directory(name, path), fact::delivered_directory(name, ""),
                   [&] { return is_given_away(path) || is_directory(path); });
}

}  // namespace stagehand
