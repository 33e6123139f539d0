// Paths as text. Nothing here touches a file system.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stagehand {

// BASE/PATH, or PATH alone if it is absolute. An empty part, or a PATH of ".", is left out.
std::string join_path(std::string_view base, std::string_view path);
// Without "." components and repeated or trailing slashes. ".." stays: it depends on links.
std::string tidy_path(std::string_view path);
// Tidy, and with each "NAME/.." taken out.
std::string normal_path(std::string_view path);
std::string_view base_name(std::string_view path);
// Empty for a bare name.
std::string_view parent_path(std::string_view path);
std::string path_above(std::string_view path, int levels);

// PATH relative to BASE (empty if they are the same), if it lies there. Both must be tidy.
std::optional<std::string_view> path_below(std::string_view base, std::string_view path);
// Whether a path is absolute, or climbs out of the directory that it starts in.
bool leaves_directory(std::string_view path);

}  // namespace stagehand
