// A run's index, and the pairs of directories that are synchronised by it.
#pragma once

#include "stage/fact_set.hpp"
#include "stage/transfer.hpp"
#include "sync/pair.hpp"

namespace stagehand {

// Before the first input comes in.
Result<> start_records(const Workspace& workspace);

// Of scratch and the origin. Entries can be put in it without loading it.
std::string index_path(const Workspace& workspace);
// Of an overlay's upper layer and its environment.
std::string index_path(const Workspace& workspace, size_t cached);
// What the supervisor has seen of the job's writes.
inline FactSet write_events(const Workspace& workspace) {
  return {workspace.directory(), kWritesName};
}

// For a copy of the origin. It may grow to twice what the site lets it start with.
inline Totals pull_limit(const Job& job) {
  return {2 * static_cast<uint64_t>(job.config.stage.max_files), 2 * job.config.stage.max_size};
}

Pair pair_of(const Job& job, Index& index, const std::string& local, const std::string& remote,
             const Rule& rule, bool is_running,
             std::function<bool(const Folder&)> may_replace = {});

}  // namespace stagehand
