// The versions of one cache entry. See store/cache_entry.hpp for how they lie.
#pragma once

#include "copy/listing.hpp"
#include "stage/fact_set.hpp"
#include "stage/workspace.hpp"

namespace stagehand {

inline constexpr const char* kTreeName = "tree";
inline constexpr const char* kLabelName = "source";

// A tree as it stands, in a few numbers.
struct TreeSurvey {
  Totals totals;
  uint64_t directories = 0;
  bool known = true;

  [[nodiscard]] std::string line() const {
    return text("{}.{}.{}", totals.files, totals.bytes, directories);
  }
};

struct CacheSummary {
  std::string source{};  // the line of its source's survey
  std::string tree{};    // that of its own
  // The rest is for a copy that is mounted. Both lists have the names of its mount points, with a
  // slash after a directory's.
  Strings passthroughs{};  // what cannot or must not be copied
  Strings unused{};
  std::optional<bool> is_writable{};  // the user can write somewhere in the source

  [[nodiscard]] bool has_source_of(CacheSummary other) const {
    other.tree = tree;
    return *this == other;
  }
  [[nodiscard]] bool is_mounted() const { return is_writable.has_value(); }
  [[nodiscard]] Totals source_totals() const;
  bool operator==(const CacheSummary&) const = default;

  static void members(auto& self, auto each) {
    each("source", self.source);
    each("tree", self.tree);
    each("passthrough", self.passthroughs);
    each("unused", self.unused);
    each("writable", self.is_writable);
  }
};

struct CacheVersion {
  std::string key;
  std::string path;

  static CacheVersion of_tree(std::string_view tree);
  [[nodiscard]] std::string tree() const;
  // Stands for the state of the source, so it is the same on every node. It may be empty.
  [[nodiscard]] std::string id() const;
  // Empty if it cannot be read.
  [[nodiscard]] CacheSummary summary() const;
  [[nodiscard]] Result<> set_id(const std::string& id) const;
  // What it holds, unless a job has changed that. `known` is its manifest.
  [[nodiscard]] std::optional<Totals> if_intact(const FactSet& known) const;
};

// Whether a file in a version is as its manifest has it.
bool is_untouched(const FactSet& manifest, std::string_view name, const FileInfo& copy);

// The versions that the run has pinned.
std::vector<CacheVersion> versions_in_use(const Workspace& workspace);

class LockedCacheEntry {
 public:
  // The entry stays locked for as long as the object exists. A long wait for it is
  // announced, if there is a `label`.
  static Result<LockedCacheEntry> open(const Workspace& workspace, const std::string& key,
                                       const std::string& label = "");

  [[nodiscard]] std::optional<CacheVersion> current() const;
  // `fill` makes the tree, enters facts about its source, and gives the summary.
  using Fill = std::function<Result<CacheSummary>(const std::string& tree, FactSet& manifest)>;
  [[nodiscard]] Result<std::pair<CacheVersion, Totals>> add(const Fill& fill) const;
  [[nodiscard]] Result<> pin(const CacheVersion& version) const;
  // For people: where the entry comes from.
  [[nodiscard]] Result<> set_label(const std::string& source) const;
  [[nodiscard]] const std::string& path() const { return entry_.path(); }
  [[nodiscard]] const Dir& directory() const { return entry_; }

 private:
  LockedCacheEntry(const Workspace& workspace, Dir entry, Fd lock)
      : workspace_(&workspace), entry_(std::move(entry)), lock_(std::move(lock)) {}
  [[nodiscard]] Result<Totals> build(const std::string& name, const Fill& fill) const;
  [[nodiscard]] Result<> set_link(const std::string& name, const std::string& target) const;
  void drop_unused_versions() const;

  const Workspace* workspace_;
  Dir entry_;
  Fd lock_;
};

}  // namespace stagehand
