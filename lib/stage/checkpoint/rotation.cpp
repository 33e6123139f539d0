#include "stage/checkpoint/rotation.hpp"

#include <algorithm>
#include <climits>
#include <map>

#include "sys/path.hpp"

namespace stagehand {
namespace {

// A file, or a directory with all that is in it.
struct Generation {
  bool is_directory = false;
  int64_t first_round = INT64_MAX;
  int64_t last_round = 0;
  int64_t modified = 0;

  void add(const IndexEntry& entry, std::string_view name) {
    is_directory = entry.name != name || entry.remote.is_directory();
    if (entry.remote.is_directory()) return;
    first_round = std::min(first_round, entry.first_round);
    last_round = std::max(last_round, entry.round);
    modified = std::max(modified, entry.remote.modified);
  }
};

std::string without_numbers(std::string_view name) {
  std::string rest;
  std::ranges::copy_if(name, std::back_inserter(rest),
                       [](char letter) { return letter < '0' || letter > '9'; });
  return rest;
}

std::string_view extension_of(std::string_view name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

// A name that was there all along is another part of the same checkpoint, unless both are numbered.
bool succeeds(std::string_view name, const Generation& later, std::string_view old_name,
              const Generation& old) {
  if (later.is_directory != old.is_directory || later.last_round <= old.last_round ||
      later.modified < old.modified)
    return false;
  if (without_numbers(name) == without_numbers(old_name)) return true;
  constexpr size_t stem = 3;
  return later.first_round > old.last_round &&
         (name.substr(0, stem) == old_name.substr(0, stem) ||
          (!extension_of(name).empty() && extension_of(name) == extension_of(old_name)));
}

}  // namespace

std::vector<IndexEntry> rotated_away(
    const std::vector<IndexEntry>& checkpoints,
    const std::function<bool(std::string_view name)>& is_in_scratch) {
  using Generations = std::map<std::string_view, Generation>;
  Generations removed;
  std::map<std::string_view, Generations> live;  // by the directory that they are in
  std::vector<std::pair<std::string_view, const IndexEntry*>> members;
  for (const auto& entry : checkpoints) {
    const std::string& name = entry.name;
    std::string_view top = name;
    if (is_in_scratch(name)) {
      for (; !top.empty(); top = parent_path(top)) live[parent_path(top)][top].add(entry, top);
      continue;
    }
    while (!parent_path(top).empty() && !is_in_scratch(parent_path(top))) top = parent_path(top);
    removed[top].add(entry, top);
    members.emplace_back(top, &entry);
  }
  std::erase_if(removed, [&](const auto& old) {
    return std::ranges::none_of(live[parent_path(old.first)], [&](const auto& later) {
      return succeeds(base_name(later.first), later.second, base_name(old.first), old.second);
    });
  });
  std::vector<IndexEntry> gone;
  for (const auto& [top, entry] : members) {
    if (removed.contains(top)) gone.push_back(*entry);
  }
  return gone;
}

}  // namespace stagehand
