#include "sys/fields.hpp"

#include <charconv>

namespace stagehand {

std::string percent_encode(std::string_view value) {
  constexpr std::string_view safe = "-_./:+@";
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  encoded.reserve(value.size());
  for (const char c : value) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || safe.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      encoded += {'%', digits[byte >> 4U], digits[byte & 15U]};
    }
  }
  return encoded;
}

std::optional<std::string> percent_decode(std::string_view encoded) {
  std::string value;
  value.reserve(encoded.size());
  for (size_t i = 0; i < encoded.size(); ++i) {
    auto byte = static_cast<unsigned char>(encoded[i]);
    if (byte == '%') {
      if (i + 2 >= encoded.size()) return std::nullopt;
      const char* first = &encoded[i + 1];
      if (std::from_chars(first, first + 2, byte, 16).ptr != first + 2) return std::nullopt;
      i += 2;
    }
    value += static_cast<char>(byte);
  }
  return value;
}

Result<Fields> Fields::decode(std::string_view encoded, std::string_view what) {
  const Strings pieces = split(trim(encoded), ";");
  const auto version = pieces.empty() ? std::nullopt : to_integer(pieces[0]);
  if (!version || *version < 1) return fail("{} is damaged: it has no format version", what);
  if (*version > kVersion) {
    return fail("{} has format version {}, which needs a later stagehand", what, *version);
  }
  Fields fields;
  for (size_t i = 1; i < pieces.size(); ++i) {
    const size_t equals = pieces[i].find('=');
    auto value = percent_decode(std::string_view(pieces[i]).substr(equals + 1));
    if (equals == std::string::npos || !value) {
      return fail("{} is damaged at {}", what, excerpt(pieces[i]));
    }
    fields.add(pieces[i].substr(0, equals), std::move(*value));
  }
  return fields;
}

Result<Fields> Fields::decode_line(std::string_view line, std::string_view what) {
  if (!line.ends_with('\n')) return fail("{} is damaged: it is cut short", what);
  return decode(line, what);
}

std::string Fields::encode() const {
  std::string encoded = std::to_string(kVersion);
  for (const auto& [key, value] : fields_) encoded += text(";{}={}", key, percent_encode(value));
  return encoded;
}

Fields& Fields::add(std::string key, std::string value) {
  fields_.emplace_back(std::move(key), std::move(value));
  return *this;
}

Fields& Fields::add_number(std::string key, int64_t value) {
  return add(std::move(key), std::to_string(value));
}

Fields& Fields::add_all(const std::string& key, const Strings& values) {
  for (const auto& value : values) add(key, value);
  return *this;
}

std::optional<std::string> Fields::find(std::string_view key) const {
  for (auto field = fields_.rbegin(); field != fields_.rend(); ++field) {
    if (field->first == key) return field->second;
  }
  return std::nullopt;
}

int64_t Fields::number(std::string_view key, int64_t otherwise) const {
  return to_integer(get(key)).value_or(otherwise);
}

Strings Fields::all(std::string_view key) const {
  Strings values;
  for (const auto& [name, value] : fields_) {
    if (name == key) values.push_back(value);
  }
  return values;
}

}  // namespace stagehand
