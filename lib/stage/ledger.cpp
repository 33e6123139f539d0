#include "stage/ledger.hpp"

#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr size_t kLongestLedger = 1U << 30U;

}  // namespace

void Ledger::add(const Placed& placed) {
  Fields fields;
  fields.add("name", placed.name);
  if (placed.path != join_path(workspace_.context.origin, placed.name))
    fields.add("path", placed.path);
  const auto add_unless_0 = [&](const char* key, int64_t value) {
    if (value != 0) fields.add_number(key, value);
  };
  add_unless_0("role", static_cast<int64_t>(placed.role));
  add_unless_0("round", placed.role == Placed::Role::checkpoint ? placed.round : 0);
  add_unless_0("mode", placed.there.mode);
  add_unless_0("size", static_cast<int64_t>(placed.there.size));
  add_unless_0("modified", placed.there.modified);
  // Removing one name of a file changes the ctime of the others.
  add_unless_0("changed", placed.there.has_other_names ? 0 : placed.there.changed);
  add_unless_0("inode", static_cast<int64_t>(placed.inode));
  const std::lock_guard lock(mutex_);
  // A kill may have cut the last line short.
  const std::string_view start = file_ && stored_ ? "" : "\n";
  if (!file_)
    file_ =
        workspace_.directory().open_file(name_, O_WRONLY | O_CREAT | O_APPEND, 0600).value_or(Fd());
  const auto written =
      write_all(file_.get(), text("{}{};end=1\n", start, fields.encode()), "the job's ledger");
  if (stored_) stored_ = written;
}

Placements Ledger::read() const {
  Placements all;
  const std::string lines = workspace_.directory().read(name_, kLongestLedger).value_or("");
  for (const auto& line : split(lines.substr(0, lines.rfind('\n') + 1), "\n")) {
    const Fields fields = Fields::decode(line, name_).value_or(Fields{});
    // Version 1 wrote a name and a path, and nothing else.
    if (!fields.find("end") && (fields.in_order().size() != 2 || !fields.find("path"))) continue;
    const std::string name = fields.get("name");
    const int64_t round = fields.number("round");
    const auto earlier = all.find(name);
    const bool is_new = earlier == all.end() || earlier->second.role == Placed::Role::gone;
    const int64_t first_round = is_new ? round : earlier->second.first_round;
    all[name] = {name,
                 fields.find("path").value_or(join_path(workspace_.context.origin, name)),
                 static_cast<Placed::Role>(fields.number("role")),
                 round,
                 {.size = static_cast<uint64_t>(fields.number("size")),
                  .modified = fields.number("modified"),
                  .changed = fields.number("changed"),
                  .mode = static_cast<uint16_t>(fields.number("mode"))},
                 static_cast<uint64_t>(fields.number("inode")),
                 first_round};
  }
  return all;
}

}  // namespace stagehand
