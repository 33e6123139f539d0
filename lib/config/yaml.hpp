// A YAML document as a tree of text, in which every node knows where it was typed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

struct YamlNode {
  enum class Kind : uint8_t { empty, scalar, list, map };
  Kind kind = Kind::empty;
  std::string key;    // under which it stands in its map, as typed
  std::string name;   // the keys down to it, joined by dots
  std::string place;  // FILE:LINE
  std::string value;
  std::vector<YamlNode> children;

  // "FILE:LINE: NAME: PROBLEM".
  [[nodiscard]] Failure error(std::string_view problem) const;
  // For other programs' files: a map's entry, or else an empty node.
  [[nodiscard]] const YamlNode& operator[](std::string_view wanted) const;

  // Any of the words by which people lift a limit, such as "off".
  [[nodiscard]] bool says_none() const;
  [[nodiscard]] Result<std::string> scalar() const;
  // A list's items. A single value counts as a list of one.
  [[nodiscard]] Result<Strings> strings() const;
  [[nodiscard]] Result<int64_t> integer(int64_t least, int64_t most) const;

  // The value as read by a parser such as parse_size.
  template <class T>
  Result<T> parsed(Result<T> (*parse)(std::string_view)) const {
    auto result = parse(TRY(scalar()));
    if (!result) return error(result.error().message);
    return result;
  }

  using Reader = std::function<Result<>(const YamlNode&)>;
  struct Key {
    std::string name;
    Reader read;
  };
  // Gives each entry of a map to its key's reader, whatever the letter case. A key without a value
  // is skipped. An unknown key is an error that names the nearest known one.
  Result<> read_keys(const std::vector<Key>& keys) const;
  // For a map whose keys are the site's own names.
  Result<> read_each(const Reader& read) const;
};

// A reader that stores the parsed value.
template <class Field, class T>
YamlNode::Reader into(Field& field, Result<T> (*parse)(std::string_view)) {
  return [&field, parse](const YamlNode& node) -> Result<> {
    field = TRY(node.parsed(parse));
    return {};
  };
}

Result<YamlNode> parse_yaml(std::string_view contents, const std::string& file);
// Empty if the file cannot be read or parsed.
YamlNode read_yaml(const std::string& path);

}  // namespace stagehand
