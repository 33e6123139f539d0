// The one stored format: "VERSION;KEY=VALUE;KEY=VALUE", with any bytes in a value as %XX.
// Plans, records and messages between our processes all use it. A record's unknown keys are
// skipped; a plan's are refused, since each is an option that the user counts on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// The result has no blank, quote, comma or line end, so it survives any environment or log.
std::string percent_encode(std::string_view value);
std::optional<std::string> percent_decode(std::string_view encoded);

class Fields {
 public:
  using Field = std::pair<std::string, std::string>;
  static constexpr int kVersion = 1;

  // `what` names the text in messages.
  static Result<Fields> decode(std::string_view encoded, std::string_view what);
  // The same, for text that must end in a line end.
  static Result<Fields> decode_line(std::string_view line, std::string_view what);
  [[nodiscard]] std::string encode() const;

  Fields& add(std::string key, std::string value);
  Fields& add_number(std::string key, int64_t value);
  Fields& add_all(const std::string& key, const Strings& values);

  // The last value of the key.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  [[nodiscard]] std::string get(std::string_view key) const { return find(key).value_or(""); }
  [[nodiscard]] int64_t number(std::string_view key, int64_t otherwise = 0) const;
  [[nodiscard]] Strings all(std::string_view key) const;
  [[nodiscard]] const std::vector<Field>& in_order() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

}  // namespace stagehand
