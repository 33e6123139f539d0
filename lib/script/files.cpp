#include "script/files.hpp"

#include <unistd.h>

#include <algorithm>

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand::files {

namespace {

using Kind = Root::Entry::Kind;

constexpr int kMostLinks = 40;

struct Current {
  std::string name;
  std::unique_ptr<Root> image;
  std::vector<Bind> binds;
};

Current& root() {
  static Current current;
  return current;
}

std::optional<std::string> bound(const std::string& path) {
  const Bind* best = nullptr;
  for (const auto& bind : root().binds) {
    if (path_below(bind.inside, path) &&
        (best == nullptr || bind.inside.size() > best->inside.size()))
      best = &bind;
  }
  if (best == nullptr) return std::nullopt;
  return join_path(best->outside, path_below(best->inside, path).value_or(""));
}

}  // namespace

Result<Place> find(const std::string& path, int links) {
  if (!is_in_container()) return Place{path, path};
  if (auto outside = bound(normal_path(path))) {
    // A venv's python is a link out of the bind.
    const auto target = links < kMostLinks ? read_link(*outside) : fail("too many links");
    return target ? find(join_path(parent_path(path), *target), links + 1)
                  : Place{normal_path(path), std::move(outside)};
  }
  Place place{"/"};
  const Strings parts = split(path, "/");
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    const std::string next = normal_path(join_path(place.path, *part));
    const Root::Entry entry = TRY(root().image->entry(next));
    if (entry.kind == Kind::link) {
      if (links == kMostLinks) return cannot("follow", path, ELOOP);
      return find(
          join_path(join_path(place.path, entry.target), join({part + 1, parts.end()}, "/")),
          links + 1);
    }
    place = {next, std::nullopt, entry.kind};
  }
  return place;
}

Inside::Inside(std::string name, std::unique_ptr<Root> image, std::vector<Bind> binds) {
  root() = {std::move(name), std::move(image), std::move(binds)};
}
Inside::~Inside() { root() = {}; }

bool is_in_container() { return root().image != nullptr; }

Root& container() { return *root().image; }

bool is_file(const std::string& path) {
  const auto place = find(path);
  return place && (place->on_host ? is_regular_file(*place->on_host) : place->kind == Kind::file);
}

bool is_program(const std::string& path) {
  return (is_in_container() || access(path.c_str(), X_OK) == 0) && is_file(path);
}

bool is_folder(const std::string& path) {
  const auto place = find(path);
  return place && (place->on_host ? is_directory(*place->on_host) : place->kind == Kind::directory);
}

Result<std::string> real(const std::string& path) {
  if (!is_in_container()) return real_path(path);
  Place place = TRY(find(path));
  if (place.on_host) TRY(info_of(*place.on_host));
  return std::move(place.path);
}

Result<Strings> names(const std::string& directory) {
  const Place place = TRY(find(directory));
  return place.on_host ? names_in(*place.on_host) : root().image->names(place.path);
}

std::string head(const std::string& path, size_t most) {
  return find(path)
      .and_then([&](const Place& place) {
        return place.on_host ? file_head(*place.on_host, most)
                             : root().image->head(place.path, most);
      })
      .value_or("");
}

Strings entries_starting(const std::string& directory, std::string_view start) {
  Strings paths;
  for (const auto& name : names(directory).value_or(Strings{})) {
    if (name.starts_with(start)) paths.push_back(join_path(directory, name));
  }
  std::ranges::sort(paths);
  return paths;
}

std::string shown(const std::string& path) {
  return is_in_container() ? bound(path).value_or(root().name + ":" + path) : path;
}

}  // namespace stagehand::files
