// Sending the changes that a delivery has found, and entering each that arrives.
#pragma once

#include <set>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/ledger.hpp"
#include "stage/results/changes.hpp"

namespace stagehand {

// What a run knows of its files. The caller holds the workspace's lock.
struct Books {
  explicit Books(const Workspace& workspace)
      : manifest(workspace.directory()), baselines(workspace.directory()), ledger(workspace) {}

  Manifest manifest;
  Baselines baselines;
  Ledger ledger;
  Placements placements;          // as the delivery found them, if it may have to remove any
  std::set<std::string> missing;  // in place: those of them that the job had removed by then
  Checkpoints checkpoints;
};

class Sender {
 public:
  using Commit = std::function<bool(const Problems&)>;

  Sender(const Job& job, const DeliveryRule& rule, const Places& places, Books& books,
         Delivery& delivery);

  // With `commit`, they are checkpoints; see CopyOptions.
  void copy(const Changes& changes, Listing listing, Commit commit = {});
  // Gives what turns out to be no append.
  Listing append(const Changes& changes, Listing listing);
  void pack(Archive& archive);
  [[nodiscard]] bool has_sent() const { return has_sent_; }
  // Those of the order's places that something has reached.
  [[nodiscard]] const Strings& reached() const { return reached_; }

 private:
  [[nodiscard]] std::string_view goal(const std::string& destination) const;
  [[nodiscard]] bool is_provisional(std::string_view name, const FileInfo& info) const;
  [[nodiscard]] Placed::Role role_of(std::string_view name, const FileInfo& info) const;
  [[nodiscard]] bool is_kept_in_ledger(const Folder& folder) const;
  void reach(const std::string& address);
  void enter_copy(const Copied& copied);
  void enter(const Folder& folder, const Entry& entry, const std::string& landed);
  void enter_holder(const std::string& path);
  void enter_directory(const Folder& folder, const FileInfo& info);

  const Job& job_;
  const DeliveryRule& rule_;
  const Places& places_;
  Books& books_;
  Delivery& delivery_;
  int64_t round_ = wall_clock();
  bool in_memory_;  // where a write through mmap may change no time
  bool is_in_place_ = job_.context().layout.is_in_place();
  bool has_sent_ = false;
  Strings reached_;
  std::mutex mutex_;
};

}  // namespace stagehand
