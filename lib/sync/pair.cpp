#include "sync/pair.hpp"

#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr size_t kNotesKept = 10;

}  // namespace

// A path in the remote directory is stored as relative, so that the directory can be renamed.
std::string path_in_index(std::string_view remote, std::string_view name, std::string_view path) {
  const auto below = path_below(remote, path);
  if (!below) return std::string(path);
  return *below == name ? "" : std::string(below->empty() ? "." : *below);
}

std::string remote_path_of(std::string_view remote, const IndexEntry& entry) {
  if (!entry.landed.empty()) return join_path(remote, entry.landed);
  return join_path(remote, entry.path.empty() ? entry.name : entry.path);
}

bool is_bytecode(std::string_view name) {
  return base_name(name) == "__pycache__" || base_name(parent_path(name)) == "__pycache__";
}

Rule Pair::rule_for(const IndexEntry& entry) const {
  Rule own = rule;
  // A file in an exclusive directory is others' to change or remove once it is there, as unstaged.
  if (rule.is_exclusive && entry.path.empty()) own.resends = false;
  // Format 2 merged lines under --stage too.
  if (rule.is_exclusive && entry.has(IndexEntry::kAppendOnly))
    own = {.deletes = true, .merges = true, .fails_on_both = true, .keeps_older = rule.keeps_older};
  if (rule.deletes && !entry.path.empty())
    own = {.resends = rule.resends, .merges = true, .keeps_older = rule.keeps_older};
  return own;
}

Rule Pair::rule_now(const IndexEntry& entry) const {
  Rule own = rule_for(entry);
  own.keeps_older = own.keeps_older || owner.disk_was_full();
  return own;
}

Result<> Pair::check_remote() const {
  const uint64_t known = rule.is_exclusive ? index.find("").remote.identity : 0;
  if (known == 0 || Stamp::identity_of(TRY(fresh_info_of(remote))) == known) return {};
  return fail("{} has been moved or removed", remote);
}

int Pair::threads(const Listing& listing) const {
  constexpr size_t samples = 8;
  Strings paths;
  for (size_t i = 0; i < listing.folders.size(); i += listing.folders.size() / samples + 1) {
    const std::string& destination = listing.folders[i].destination;
    add_once(paths, path_below(remote, destination) ? remote : destination);
  }
  return transport.threads(paths.empty() ? Strings{remote} : paths);
}

std::string_view Pair::name_of(std::string_view local_path) const {
  return path_below(local, local_path).value_or("");
}

std::string Pair::local_path(std::string_view name) const { return join_path(local, name); }

IndexEntry Pair::entry_for(std::string_view name, const std::string& destination) const {
  return index.find(name, path_in_index(remote, name, normal_path(destination)));
}

IndexEntry Pair::entry_for(const Folder& folder, const Entry& file) const {
  return entry_for(name_of(folder.known_path(file)), folder.destination_of(file));
}

std::string Pair::destination_of(const IndexEntry& entry) const {
  return remote_path_of(remote, entry.forgotten());
}

std::string Pair::remote_path(const IndexEntry& entry) const {
  return remote_path_of(remote, entry);
}

void Pair::set_remote_path(IndexEntry& entry, const std::string& path) const {
  entry.landed = path == destination_of(entry) ? "" : path_in_index(remote, "", path);
}

void Pair::note(std::string message) {
  const std::lock_guard lock(mutex_);
  if (++report_.note_count <= kNotesKept) report_.notes.push_back(std::move(message));
}

void Pair::count(const CopyReport& done) {
  const std::lock_guard lock(mutex_);
  report_.sent += done.copied;
  report_.problems.add(done.problems);
}

void Pair::count_problem(const Error& error) {
  const std::lock_guard lock(mutex_);
  report_.problems.add(error);
}

void Pair::count_removal() {
  const std::lock_guard lock(mutex_);
  ++report_.removed;
}

void Pair::defer_if(bool waits, bool is_overtaken) {
  const std::lock_guard lock(mutex_);
  report_.has_deferred |= waits;
  report_.is_overtaken |= waits && is_overtaken;
}

void Pair::note_conflict(const IndexEntry& entry) {
  if (is_bytecode(entry.name)) return;
  index.put({.name = entry.name,
             .path = kConflictPath,
             .flags = IndexEntry::kConflict,
             .landed = entry.path.empty() ? entry.name : entry.path});
  best_effort(index.flush());
}

Result<Strings> Pair::conflicts() const {
  TRY(index.load());
  Strings paths;
  index.for_each("", [&](const IndexEntry& entry) {
    // Unless it may have been a claim, a file that the job has since removed does not count.
    if (entry.has(IndexEntry::kConflict) &&
        (rule.is_exclusive || info_of(local_path(entry.name), Links::keep)))
      paths.push_back(remote_path(entry));
  });
  return paths;
}

SyncReport Pair::take_report() {
  if (report_.note_count > kNotesKept) {
    report_.notes.push_back(
        text("and {} more like these; look in replaced-{}/, and for names that end in {}",
             report_.note_count - kNotesKept, owner.job, owner.suffix));
  }
  return std::exchange(report_, {});
}

}  // namespace stagehand
