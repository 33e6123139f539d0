#include "config/yaml.hpp"

#include <yaml.h>

#include <algorithm>
#include <map>
#include <set>

#include "sys/fd.hpp"

namespace stagehand {
namespace {

constexpr int kDeepest = 32;
constexpr size_t kMostNodes = 100'000;  // aliases multiply

std::string_view view(const yaml_char_t* characters) {
  return characters == nullptr ? "" : reinterpret_cast<const char*>(characters);
}

size_t count_nodes(const YamlNode& node) {
  size_t count = 1;
  for (const auto& child : node.children) count += count_nodes(child);
  return count;
}

// Builds the tree from libyaml's events, so that depth and size are bounded as it is read.
class Parser {
 public:
  Parser(std::string_view contents, const std::string& file) : contents_(contents), file_(file) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(
        &parser_, reinterpret_cast<const unsigned char*>(contents.empty() ? "" : contents.data()),
        contents.size());
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Result<YamlNode> document() {
    YamlNode top;
    for (TRY(advance()); event_.type != YAML_STREAM_END_EVENT; TRY(advance())) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      TRY(advance());
      YamlNode next = TRY(node("", 0));
      if (next.kind == YamlNode::Kind::empty) continue;
      if (top.kind != YamlNode::Kind::empty)
        return next.error("the file has a second document: remove the ---");
      top = std::move(next);
    }
    return top;
  }

 private:
  [[nodiscard]] std::string place(size_t line) const { return text("{}:{}", file_, line + 1); }

  Result<> advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return {};
    const std::string_view problem = parser_.problem == nullptr ? "unreadable" : parser_.problem;
    if (parser_.error == YAML_READER_ERROR) {
      const auto before = contents_.substr(0, parser_.problem_offset);
      return fail("{}: {}; save the file as UTF-8", place(std::ranges::count(before, '\n')),
                  problem);
    }
    std::string context;
    if (parser_.context != nullptr) {
      context = text(" {} that starts on line {}", parser_.context, parser_.context_mark.line + 1);
    }
    return fail("{}: {}{}{}", place(parser_.problem_mark.line), problem, context,
                hint(parser_.problem_mark.line));
  }

  [[nodiscard]] std::string_view hint(size_t line) const {
    std::string_view rest = contents_;
    for (; line > 0 && !rest.empty(); --line) rest.remove_prefix(rest.find('\n') + 1);
    const bool tab = rest.substr(0, rest.find_first_not_of(" \t")).find('\t') != std::string::npos;
    return tab ? "; this line is indented with a tab, and YAML allows only spaces" : "";
  }

  Result<YamlNode> node(const std::string& name, int depth) {
    YamlNode result;
    result.name = name;
    result.place = place(event_.start_mark.line);
    if (depth > kDeepest) return result.error(text("nested more than {} deep", kDeepest));
    std::string anchor;
    if (event_.type == YAML_ALIAS_EVENT) {
      const auto found = anchors_.find(std::string(view(event_.data.alias.anchor)));
      if (found == anchors_.end())
        return result.error("an alias with no anchor; quote a leading *");
      nodes_ += count_nodes(found->second);
      result = found->second;
    } else if (event_.type == YAML_SCALAR_EVENT) {
      anchor = view(event_.data.scalar.anchor);
      result.value = view(event_.data.scalar.value);
      const bool null = event_.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                        has({"", "~", "null"}, lower(result.value));
      result.kind = null ? YamlNode::Kind::empty : YamlNode::Kind::scalar;
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      anchor = view(event_.data.sequence_start.anchor);
      result.kind = YamlNode::Kind::list;
      for (TRY(advance()); event_.type != YAML_SEQUENCE_END_EVENT; TRY(advance())) {
        YamlNode item = TRY(node(name, depth + 1));
        result.children.push_back(std::move(item));
      }
    } else {
      anchor = view(event_.data.mapping_start.anchor);
      TRY(read_map(result, depth));
    }
    if (++nodes_ > kMostNodes) return result.error(text("more than {} values", kMostNodes));
    if (!anchor.empty()) anchors_[anchor] = result;
    return result;
  }

  Result<> read_map(YamlNode& map, int depth) {
    map.kind = YamlNode::Kind::map;
    std::set<std::string> seen;
    for (TRY(advance()); event_.type != YAML_MAPPING_END_EVENT; TRY(advance())) {
      const YamlNode key = TRY(node(map.name, depth + 1));
      const std::string word = TRY(key.scalar());
      if (!seen.insert(word).second) return key.error(excerpt(word) + " is set twice");
      TRY(advance());
      const std::string short_word = word.substr(0, 64);
      YamlNode value =
          TRY(node(map.name.empty() ? short_word : map.name + "." + short_word, depth + 1));
      value.key = word;
      value.place = key.place;
      map.children.push_back(std::move(value));
    }
    return merge(map);
  }

  // "<<: *defaults" adds the entries that the map lacks.
  static Result<> merge(YamlNode& map) {
    const auto mark = std::ranges::find(map.children, "<<", &YamlNode::key);
    if (mark == map.children.end()) return {};
    const YamlNode given = std::move(*mark);
    map.children.erase(mark);
    std::set<std::string> keys;
    for (const auto& child : map.children) keys.insert(lower(child.key));
    for (const auto& source :
         given.kind == YamlNode::Kind::list ? given.children : std::vector{given}) {
      if (source.kind != YamlNode::Kind::map)
        return given.error("expected an alias of a map, such as *defaults");
      for (const auto& child : source.children) {
        if (keys.insert(lower(child.key)).second) map.children.push_back(child);
      }
    }
    return {};
  }

  std::string_view contents_;
  const std::string& file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, YamlNode> anchors_;
  size_t nodes_ = 0;
};

}  // namespace

Failure YamlNode::error(std::string_view problem) const {
  return fail("{}: {}{}{}", place, name, name.empty() ? "" : ": ", problem);
}

const YamlNode& YamlNode::operator[](std::string_view wanted) const {
  static const YamlNode none;
  const auto found = std::ranges::find(children, wanted, &YamlNode::key);
  return found == children.end() ? none : *found;
}

bool YamlNode::says_none() const {
  return has({"off", "none", "no", "false", "never", "unlimited", "infinite"}, lower(trim(value)));
}

Result<std::string> YamlNode::scalar() const {
  if (kind != Kind::scalar) return error("expected a single value");
  return value;
}

Result<Strings> YamlNode::strings() const {
  if (kind == Kind::map) return error("expected a list, such as [a, b]");
  Strings items;
  for (const auto& item : split(value, ",")) {
    if (holds(trim(item), " "))
      return error(text("{} has a space; write a list, such as [a, b]", excerpt(trim(item))));
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  for (const auto& child : children) items.push_back(TRY(child.scalar()));
  return items;
}

Result<int64_t> YamlNode::integer(int64_t least, int64_t most) const {
  const auto number = to_integer(trim(TRY(scalar())));
  if (number && *number >= least && *number <= most) return *number;
  return error(text("{} is not a whole number from {} to {}", excerpt(value), least, most));
}

Result<> YamlNode::read_each(const Reader& read) const {
  if (kind != Kind::map && kind != Kind::empty)
    return error("expected lines of the form 'key: value'");
  for (const auto& child : children) TRY(read(child));
  return {};
}

Result<> YamlNode::read_keys(const std::vector<Key>& keys) const {
  Strings seen;
  return read_each([&](const YamlNode& child) -> Result<> {
    const std::string wanted = lower(child.key);
    if (has(seen, wanted)) return child.error("is set twice");
    seen.push_back(wanted);
    Strings names;
    for (const auto& known : keys) {
      if (known.name == wanted) return child.kind == Kind::empty ? Result<>{} : known.read(child);
      names.push_back(known.name);
    }
    return child.error(text("unknown key; did you mean '{}'? All the keys here are {}",
                            nearest(wanted, names), join(names, ", ")));
  });
}

Result<YamlNode> parse_yaml(std::string_view contents, const std::string& file) {
  return Parser(contents, file).document();
}

YamlNode read_yaml(const std::string& path) {
  return parse_yaml(read_file(path).value_or(""), path).value_or(YamlNode{});
}

}  // namespace stagehand
