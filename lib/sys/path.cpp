#include "sys/path.hpp"

#include "sys/strings.hpp"

namespace stagehand {
namespace {

std::string assemble(std::string_view original, const Strings& names) {
  return (original.starts_with('/') ? "/" : "") + join(names, "/");
}

}  // namespace

std::string join_path(std::string_view base, std::string_view path) {
  if (base.empty() || path.starts_with('/')) return std::string(path);
  std::string result(base);
  if (path.empty() || path == ".") return result;
  if (!base.ends_with('/')) result += '/';
  return result += path;
}

std::string tidy_path(std::string_view path) {
  Strings names = split(path, "/");
  std::erase(names, ".");
  return assemble(path, names);
}

std::string normal_path(std::string_view path) {
  Strings names;
  for (auto& name : split(path, "/")) {
    if (name == ".." && !names.empty() && names.back() != "..") {
      names.pop_back();
    } else if (name != "." && !(name == ".." && path.starts_with('/'))) {
      names.push_back(std::move(name));
    }
  }
  return assemble(path, names);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  return path.substr(0, slash == 0 ? 1 : slash);
}

std::string path_above(std::string_view path, int levels) {
  for (int i = 0; i < levels; ++i) path = parent_path(path);
  return std::string(path);
}

std::optional<std::string_view> path_below(std::string_view base, std::string_view path) {
  if (!path.starts_with(base)) return std::nullopt;
  path.remove_prefix(base.size());
  if (path.empty() || base.empty() || base == "/") return path;
  if (path[0] != '/') return std::nullopt;
  return path.substr(1);
}

bool leaves_directory(std::string_view path) {
  const std::string normal = normal_path(path);
  return normal.starts_with('/') || normal == ".." || normal.starts_with("../");
}

}  // namespace stagehand
