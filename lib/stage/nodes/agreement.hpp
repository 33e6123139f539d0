// What a node's scratch held when it last agreed with the first node's. work/agreed is a line for
// each change, only appended to.
#pragma once

#include "stage/nodes/parcel.hpp"
#include "stage/selection.hpp"

namespace stagehand {

struct Agreed {
  FileInfo info;  // with no mode, it has been removed
  uint64_t sum = 0;
  bool is_own = false;  // it is this node's alone
};

struct Difference {
  std::string name;
  FileInfo info;  // with no mode, it has been removed
  std::optional<Agreed> before;
};

class Agreement {
 public:
  static Result<Agreement> load(const Workspace& workspace);

  [[nodiscard]] std::optional<Agreed> find(const std::string& name) const;
  // Whether a name is as it was, or is absent as it was.
  [[nodiscard]] bool holds_for(const std::string& name) const;
  // Whether the nodes do not share a name: by the plan, or as an input of this node's own.
  [[nodiscard]] bool is_own(const std::string& name) const;
  [[nodiscard]] bool is_own_checkpoint(const std::string& name) const;
  // Of the names that they share. Removals come first, and the deepest of those first.
  [[nodiscard]] Result<std::vector<Difference>> differences() const;

  void set(const std::string& name, const Agreed& agreed);
  Result<> flush();

  // How far a node's growing file has been taken in. The node sends it again if a later item fails.
  uint64_t& appended(const std::string& node, const ParcelItem& item) {
    const int64_t start = item.base_size.value_or(0);
    return appended_[node]
        .try_emplace(text("{} {} {}", start, item.base_modified.value_or(0), item.name), start)
        .first->second;
  }
  // The node knows that all has arrived.
  void forget_appends(const std::string& node) { appended_.erase(node); }

 private:
  explicit Agreement(const Workspace& workspace)
      : workspace_(&workspace), scratch_(workspace.scratch()) {}

  const Workspace* workspace_;
  std::string scratch_;
  Excludes excludes_;
  std::vector<Glob> own_results_;
  std::vector<Glob> own_checkpoints_;
  std::map<std::string, Agreed> agreed_;
  std::map<std::string, std::map<std::string, uint64_t>> appended_;
  std::string pending_;
};

// The directories that links in scratch may lead into.
Anchors anchors_of(const Workspace& workspace);

}  // namespace stagehand
