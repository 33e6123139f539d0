// The directories that a copy writes in, as a tree.
#pragma once

#include <atomic>
#include <deque>

#include "copy/listing.hpp"

namespace stagehand {

// The work on one folder, which several threads may share.
struct Batch {
  enum class State : uint8_t {
    waiting,
    begun,  // and it stays so if it fails
    hidden,
    over,
    elsewhere,  // it got another name, or its source has gone
  };
  explicit Batch(Folder& listed) : folder(listed), states(listed.entries.size()) {}

  Folder& folder;
  std::atomic<size_t> next = 0;
  std::vector<State> states;
  std::vector<int64_t> written_times;  // of files that are hidden
};

struct Target {
  std::string name;
  Target* parent = nullptr;
  size_t depth = 0;
  std::vector<Target*> children;
  std::deque<Batch> batches;
  std::optional<FileInfo> info;  // the mode and time that it should get
  std::string source;            // the directory that it is a copy of, if it is one
  Totals below;                  // in it, at any depth

  std::string path;             // where it is now; empty until it exists
  bool is_new = false;          // we made it
  Target* hidden_in = nullptr;  // the directory, this one or above, that has a temporary name
  bool is_revealed = false;     // it has lost that name
  bool sync_at_once = false;    // one syncfs stands for the fsyncs of all that is hidden here
};

// The first is "/". Parents come before their children.
std::deque<Target> targets_of(Listing& listing);

}  // namespace stagehand
