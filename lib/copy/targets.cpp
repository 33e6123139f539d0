#include "copy/targets.hpp"

#include <algorithm>
#include <unordered_map>

#include "sys/path.hpp"

namespace stagehand {

std::deque<Target> targets_of(Listing& listing) {
  std::deque<Target> targets(1);
  targets[0].path = "/";
  std::unordered_map<std::string_view, Target*> by_path{{"/", &targets[0]}, {"", &targets[0]}};
  for (auto& folder : listing.folders) {
    std::vector<std::string_view> missing;
    std::string_view path = folder.destination;
    for (; !by_path.contains(path); path = parent_path(path)) missing.push_back(path);
    Target* target = by_path[path];
    for (; !missing.empty(); missing.pop_back()) {
      Target& child = targets.emplace_back();
      child.name = base_name(missing.back());
      child.parent = target;
      child.depth = target->depth + 1;
      target->children.push_back(&child);
      target = by_path[missing.back()] = &child;
    }
    if (folder.info) target->info = folder.info;
    if (folder.info) target->source = folder.source;
    std::string_view source = folder.alias_is_file ? "" : std::string_view(folder.source);
    for (Target* way = target;
         way->parent != nullptr && (way->info || way->name == base_name(source));
         way = way->parent) {
      if (way->source.empty()) way->source = source;
      source = parent_path(source);
    }
    // The largest start first, so that none is left to run alone at the end.
    std::ranges::stable_partition(folder.entries,
                                  [](const Entry& entry) { return entry.info.size >= 1U << 20U; });
    target->batches.emplace_back(folder);
    for (const auto& entry : folder.entries) target->below.add(entry.info);
  }
  for (size_t i = targets.size() - 1; i > 0; --i) targets[i].parent->below += targets[i].below;
  return targets;
}

}  // namespace stagehand
