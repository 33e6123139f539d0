// Values as Lua source.
#pragma once

#include <map>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand::cli {

// The only way for outside text into the script: a literal with no byte that could end it.
inline std::string lua(std::string_view value) {
  std::string literal = "\"";
  for (const char letter : value) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    if (plain) {
      literal += letter;
    } else {
      literal += text("\\{:03}", static_cast<unsigned>(static_cast<unsigned char>(letter)));
    }
  }
  return literal + '"';
}

inline std::string lua(const std::string& value) { return lua(std::string_view(value)); }
inline std::string lua(int64_t value) { return std::to_string(value); }
inline std::string lua(bool value) { return value ? "true" : "false"; }

template <class T>
std::string lua(const std::vector<T>& values) {
  Strings items;
  for (const auto& value : values) items.push_back(lua(value));
  return "{" + join(items, ", ") + "}";
}

// One entry on each line, so that two scripts can be compared.
inline std::string lua_lines(const Strings& entries) {
  std::string table = "{";
  for (const auto& entry : entries) {
    for (const auto& line : split(entry + ",", "\n")) table += "\n  " + line;
  }
  return table + (entries.empty() ? "}" : "\n}");
}

inline std::string entry(std::string_view key, std::string_view value) {
  return text("[{}] = {}", lua(key), value);
}

// `as_lua` gives each value's source.
template <class T, class AsLua>
std::string lua_map(const std::map<std::string, T>& values, const AsLua& as_lua) {
  Strings entries;
  for (const auto& [name, value] : values) entries.push_back(entry(name, as_lua(value)));
  return lua_lines(entries);
}

template <class T>
std::string lua(const std::map<std::string, T>& values) {
  return lua_map(values, [](const T& value) { return lua(value); });
}

}  // namespace stagehand::cli
