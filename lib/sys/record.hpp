// A struct as one line of Fields. It lists its members once, for both reading and writing:
//
//   static void members(auto& self, auto each) { each("job", self.job); }
//
// A reader must find every member that is not a std::optional or a list, and the end of the line.
#pragma once

#include <algorithm>
#include <tuple>
#include <type_traits>

#include "sys/environment.hpp"
#include "sys/fields.hpp"

namespace stagehand {

inline std::string to_field(const std::string& value) { return value; }
inline Result<> from_field(const std::string& field, std::string& value) {
  value = field;
  return {};
}

template <std::integral T>
std::string to_field(T value) {
  return std::to_string(static_cast<int64_t>(value));
}
template <std::integral T>
Result<> from_field(const std::string& field, T& value) {
  const auto number = to_integer(field);
  value = static_cast<T>(number.value_or(0));
  if (number != static_cast<int64_t>(value)) return fail("{} is no such number", excerpt(field));
  return {};
}

// An enum is stored by name: names_of(value) lists them in order.
template <class T>
  requires std::is_enum_v<T>
std::string to_field(T value) {
  return names_of(value).at(static_cast<size_t>(value));
}
template <class T>
  requires std::is_enum_v<T>
Result<> from_field(const std::string& field, T& value) {
  const Strings names = names_of(value);
  const auto found = std::ranges::find(names, field);
  if (found == names.end()) return fail("{} is not known", excerpt(field));
  value = static_cast<T>(found - names.begin());
  return {};
}

template <class T>
void write_member(Fields& fields, const char* key, const T& value) {
  fields.add(key, to_field(value));
}
template <class T>
Result<> read_member(const Fields& fields, const char* key, T& value) {
  const auto field = fields.find(key);
  return field ? from_field(*field, value) : fail("it is missing");
}

template <class T>
void write_member(Fields& fields, const char* key, const std::optional<T>& value) {
  if (value) write_member(fields, key, *value);
}
template <class T>
Result<> read_member(const Fields& fields, const char* key, std::optional<T>& value) {
  return fields.find(key) ? read_member(fields, key, value.emplace()) : Result<>{};
}

template <class T>
void write_member(Fields& fields, const char* key, const std::vector<T>& values) {
  for (const auto& value : values) write_member(fields, key, value);
}
template <class T>
Result<> read_member(const Fields& fields, const char* key, std::vector<T>& values) {
  for (const auto& field : fields.all(key)) TRY(from_field(field, values.emplace_back()));
  return {};
}

inline void write_member(Fields& fields, const char* key, const Environment& variables) {
  fields.add_all(key, variables.assignments());
}
inline Result<> read_member(const Fields& fields, const char* key, Environment& variables) {
  variables = Environment(fields.all(key));
  return {};
}

template <class T>
std::string encode_record(const T& record) {
  Fields fields;
  T::members(record, [&](const char* key, const auto& value) { write_member(fields, key, value); });
  return fields.encode() + "\n";
}

// `what` names the record in messages.
template <class T>
Result<T> record_in(const Fields& fields, std::string_view what) {
  T record{};
  Result<> outcome;
  T::members(record, [&](const char* key, auto& value) {
    if (const auto read = read_member(fields, key, value); outcome && !read) {
      outcome = fail("{} is damaged at '{}': {}", what, key, read.error().message);
    }
  });
  return outcome.map([&] { return std::move(record); });
}

template <class T>
Result<T> decode_record(std::string_view line, std::string_view what) {
  return record_in<T>(TRY(Fields::decode_line(line, what)), what);
}

// A member may be a record itself.
template <class T>
concept Record = requires(T& record) { T::members(record, std::ignore); };
template <Record T>
std::string to_field(const T& record) {
  return encode_record(record);
}
template <Record T>
Result<> from_field(const std::string& field, T& record) {
  record = TRY(decode_record<T>(field, "its value"));
  return {};
}

// A record on each line. Other lines are passed over.
template <class T>
std::vector<T> decode_records(const std::string& lines) {
  std::vector<T> records;
  for (const auto& line : split(lines, "\n")) {
    if (auto record = decode_record<T>(line + "\n", "")) records.push_back(std::move(*record));
  }
  return records;
}

// What one program answers another: a record, or why there is none.
template <class T>
std::string encode_answer(const Result<T>& answer) {
  if (answer) return encode_record(*answer);
  return Fields().add("error", answer.error().message).encode() + "\n";
}

template <class T>
Result<T> decode_answer(std::string_view line, std::string_view what) {
  const Fields fields = TRY(Fields::decode_line(line, what));
  if (const auto error = fields.find("error")) return fail("{}", *error);
  return record_in<T>(fields, what);
}

}  // namespace stagehand
