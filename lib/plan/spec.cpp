#include "plan/spec.hpp"

#include <algorithm>

#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Strings flags_of(Direction direction) {
  if (direction == Direction::in) return {"cache", "optional", "unpack"};
  return {"pack", "replace", "required"};
}

// Drops the blanks around a piece, but not an escaped one.
std::string trimmed(std::string_view piece) {
  const std::string_view kept = trim(piece);
  const size_t slashes = kept.size() - (kept.find_last_not_of('\\') + 1);
  const size_t start = kept.empty() ? 0 : kept.data() - piece.data();
  return std::string(piece.substr(start, kept.size() + slashes % 2));
}

bool is_scheme(std::string_view before, std::string_view after) {
  return after.starts_with("//") &&
         has({"s3", "gs", "http", "https", "ftp", "file"}, lower(trim(before)));
}

// Splits at separators that are not escaped, inside braces, in [[:class:]] or in SCHEME://.
Result<Strings> split_at(std::string_view list, char separator) {
  Strings pieces;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '\\') {
      if (++i == list.size()) return fail("it ends in a backslash; write \\\\ for a plain one");
    } else if (list[i] == '{' || list[i] == '}') {
      depth = std::max(0, depth + (list[i] == '{' ? 1 : -1));
    } else if (list.substr(i, 3) == "[[:" && list.substr(i, 16).find(":]") != std::string::npos) {
      i = list.find(":]", i) + 1;
    } else if (list[i] == separator && depth == 0 &&
               !(separator == ':' &&
                 is_scheme(list.substr(start, i - start), list.substr(i + 1)))) {
      pieces.push_back(trimmed(list.substr(start, i - start)));
      start = i + 1;
    }
  }
  pieces.push_back(trimmed(list.substr(start)));
  return pieces;
}

Result<Strings> split_list(std::string_view list) {
  if (list.find('\0') != std::string_view::npos) return fail("it holds a NUL byte");
  Strings items = TRY(split_at(list, ','));
  if (items == Strings{""}) return fail("it needs at least one path");
  if (has(items, ""))
    return fail("the list has an empty entry; remove the extra comma, or the blank after it");
  TRY(BraceBudget().spend(list));
  return items;
}

Result<Glob> check_pattern(const std::string& pattern) {
  const size_t colon = pattern.find(':');
  if (colon != std::string::npos &&
      is_scheme(pattern.substr(0, colon), pattern.substr(colon + 1))) {
    if (lower(pattern.substr(0, colon)) != "s3")
      return fail("{}:// is not supported", pattern.substr(0, colon));
    const std::string bucket = TRY(
        check_placeholders(pattern.substr(colon + 3, pattern.find('/', colon + 3) - colon - 3)));
    if (bucket.empty() || !Glob::compile(bucket).map(&Glob::is_literal).value_or(false)) {
      return fail("write s3://BUCKET/KEY, with the name of one bucket");
    }
  }
  return Glob::compile(TRY(check_placeholders(pattern)));
}

Result<Strings> parse_flags(std::string_view typed, Direction direction) {
  const Strings known = flags_of(direction);
  Strings flags;
  for (const auto& flag : split(lower(typed), "+ ")) {
    if (!has(known, flag)) {
      return fail("unknown flag {}; the flags are {}", excerpt(flag), join(known, ", "));
    }
    add_once(flags, flag);
  }
  std::ranges::sort(flags);
  return flags;
}

Result<Spec> parse_spec(std::string_view item, Direction direction) {
  Strings parts = TRY(split_at(item, ':'));
  if (parts.size() > 3)
    return fail("too many colons for SRC:DEST:FLAGS; write \\: for a plain one");
  parts.resize(3);
  Spec spec{parts[0], parts[1], TRY(parse_flags(parts[2], direction))};
  if (spec.source.empty()) return fail("the source is empty");
  TRY(check_pattern(spec.source));
  if (!TRY(check_pattern(spec.destination)).is_literal()) {
    return fail("the destination cannot be a pattern; end it with / to name a directory");
  }
  if (has(flags_of(direction), spec.destination)) {
    return fail("write {0}::{1} for the flag, or {0}:./{1} for a destination of that name",
                spec.source, spec.destination);
  }
  if (spec.has_flag("pack")) TRY(archive_kind(spec.destination));
  TRY(check_inside_scratch(direction == Direction::in ? spec.destination : spec.source));
  return spec;
}

}  // namespace

Result<> BraceBudget::spend(std::string_view list) {
  constexpr size_t most = 10 * kMostAlternatives;
  if (list.find('{') == std::string_view::npos) return {};
  for (const auto& item : split_at(list, ',').value_or(Strings{})) {
    // What is malformed gets its own message later.
    for (const auto& name : expand_braces(item).value_or(Strings{}))
      spent_ += 1 + name.size() / 256;
    if (spent_ > most) return fail("the braces of all options expand to more than {} names", most);
  }
  return {};
}

Result<ArchiveKind> archive_kind(std::string_view name) {
  const std::string lowered = lower(name);
  if (lowered.ends_with(".zip")) return ArchiveKind{.zip = true};
  for (const auto& [ending, filter] : {std::pair{".tar", ""},
                                       {".tar.gz", "gzip"},
                                       {".tgz", "gzip"},
                                       {".tar.zst", "zstd"},
                                       {".tzst", "zstd"},
                                       {".tar.xz", "xz"},
                                       {".txz", "xz"}}) {
    if (lowered.ends_with(ending)) return ArchiveKind{.filter = filter};
  }
  return fail("'pack' needs a destination that ends in .tar, .tar.gz, .tar.zst, .tar.xz or .zip");
}

std::string Spec::typed() const {
  if (!flags.empty()) return join({source, destination, join(flags, "+")}, ":");
  return destination.empty() ? source : join({source, destination}, ":");
}

Result<> check_inside_scratch(const std::string& pattern) {
  for (const auto& choice : TRY(expand_braces(TRY(check_placeholders(pattern))))) {
    if (leaves_directory(unescape_pattern(choice)) || choice.find("://") != std::string::npos) {
      return fail("{} is outside the scratch directory; give a path relative to it",
                  excerpt(pattern));
    }
  }
  return {};
}

Result<std::vector<Spec>> parse_specs(std::string_view list, Direction direction) {
  std::vector<Spec> specs;
  const Strings items = TRY(split_list(list));
  for (const auto& item : items) {
    auto spec = parse_spec(item, direction);
    if (!spec)
      return items.size() > 1 ? within(excerpt(item), spec.error()) : Failure(spec.error());
    specs.push_back(std::move(*spec));
  }
  return specs;
}

Result<Strings> parse_patterns(std::string_view list) {
  Strings patterns = TRY(split_list(list));
  for (const auto& pattern : patterns) TRY(check_pattern(pattern));
  return patterns;
}

}  // namespace stagehand
