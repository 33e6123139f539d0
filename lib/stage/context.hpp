// What a run was asked to do, and where. The first task on the node writes it, since the epilog
// needs it and Slurm does not tell it.
#pragma once

#include "plan/plan.hpp"
#include "store/run.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace stagehand {

// A directory or file that tasks see from the node's cache.
struct CachedPath {
  enum class Kind : uint8_t { environment, data };

  std::string path;  // a real path
  Kind kind = Kind::environment;
  bool is_file = false;
  bool is_read_only = false;  // otherwise an overlay takes the job's writes
  bool is_partial = false;    // its unused parts are the real ones, read-only

  // A copy is a directory, so that it can be a layer.
  [[nodiscard]] std::string name_in_copy() const {
    return std::string(is_file ? base_name(path) : "");
  }

  static void members(auto& self, auto each) {
    each("path", self.path);
    each("kind", self.kind);
    each("file", self.is_file);
    each("read_only", self.is_read_only);
    each("partial", self.is_partial);
  }
};

inline Strings names_of(CachedPath::Kind /*any*/) { return {"environment", "data"}; }

// Format 2 stored only the path of an environment.
inline Result<> from_field(const std::string& field, CachedPath& cached) {
  cached = field.starts_with('/') ? CachedPath{field}
                                  : TRY(decode_record<CachedPath>(field, "a cached path"));
  return {};
}

// Where a job's files are. It is stored, and never inferred from paths.
struct Layout {
  ScratchOwner scratch_owner = ScratchOwner::root;
  std::string scratch{};       // $STAGE_DIR
  std::string identity{};      // so that a later directory of that name is not taken for it
  bool starts_inside = false;  // the job works in scratch, and not in the origin
  std::string temporary{};     // $TMPDIR, relative to scratch
  // The job sees a copy of the origin at the origin's own path. Its results are in there.
  std::optional<bool> copied{};
  std::optional<bool> is_given{};  // scratch is a mount of the site's, which can only be emptied
  std::vector<CachedPath> cached{};
  std::optional<bool> is_emptied{};  // by Slurm or a reboot, as suits a job that returns nothing

  // With no scratch yet.
  static Layout of(const Plan& plan, ScratchOwner scratch_owner) {
    const bool inside = plan.starts_in_scratch();
    return {
        .scratch_owner = scratch_owner, .starts_inside = inside, .temporary = inside ? ".tmp" : ""};
  }
  [[nodiscard]] bool is_in_place() const { return copied.value_or(false); }
  [[nodiscard]] bool has_view() const { return is_in_place() || !cached.empty(); }
  [[nodiscard]] bool has_overlay() const {
    return !std::ranges::all_of(cached, &CachedPath::is_read_only);
  }

  [[nodiscard]] bool is_sites(std::string_view name) const {
    return is_given && name == "lost+found";
  }

  // Whether a name in scratch is a $TMPDIR that is set apart from the results.
  [[nodiscard]] bool is_temporary(std::string_view name) const {
    return !is_in_place() && !name.empty() && name == temporary;
  }

  static void members(auto& self, auto each) {
    each("keeper", self.scratch_owner);
    each("scratch", self.scratch);
    each("identity", self.identity);
    each("starts_inside", self.starts_inside);
    each("temporary", self.temporary);
    each("copied", self.copied);
    each("given", self.is_given);
    each("environment", self.cached);
    each("emptied", self.is_emptied);
  }
};

// What a job's variables tell a container that it starts.
enum class ContainerUse : uint8_t {
  binds_scratch,  // to show the scratch and the cache
  as_unstaged,    // nothing, and $TMPDIR is the job's own, since its script runs a container
  own_tmpdir,     // nothing, since its script sets $TMPDIR
  unforeseen,     // the $TMPDIR that the job came with
};
inline Strings names_of(ContainerUse /*any*/) { return {"binds", "unstaged", "own", "unforeseen"}; }

inline constexpr int64_t kRecordsFormat = 3;

struct Context {
  Plan plan;
  std::string job;
  std::string node;
  std::string origin;
  Layout layout{};
  int64_t started = 0;
  int64_t restarts = 0;
  mode_t umask = 022;
  bool asked = true;     // by options; under scratch.always alone, a job hears nothing from us
  std::string output{};  // the file that the job's standard error goes to, if there is one
  Strings slurm_files{};
  Strings linked{};  // names in scratch that are links to the data of that name in the origin
  Environment environment{};  // only what placeholders and object stores need
  std::vector<Spec> at_exit{};
  std::vector<Spec> put{};               // what "stagehand put" has returned
  std::optional<std::string> leaving{};  // the command by which its script leaves scratch
  std::optional<int64_t> nodes{};        // that have a scratch for this plan, if there are several
  std::optional<bool> peer{};            // this node is one of those, and not the first
  std::optional<int64_t> format{};       // of the run's records, from 3 on
  Strings matched{};  // the entries of --stage-out that match on any of those, once that is known
  std::optional<ContainerUse> container_use{};
  std::optional<bool> expects_put{};  // its script seems to run "stagehand put --at-exit"

  static void members(auto& self, auto each) {
    each("plan", self.plan);
    each("job", self.job);
    each("node", self.node);
    each("origin", self.origin);
    Layout::members(self.layout, each);
    each("started", self.started);
    each("restarts", self.restarts);
    each("umask", self.umask);
    each("asked", self.asked);
    each("output", self.output);
    each("slurm_file", self.slurm_files);
    each("linked", self.linked);
    each("variable", self.environment);
    each("at_exit", self.at_exit);
    each("put", self.put);
    each("leaving", self.leaving);
    each("nodes", self.nodes);
    each("peer", self.peer);
    each("format", self.format);
    each("matched", self.matched);
    each("containers", self.container_use);
    each("expects_put", self.expects_put);
  }

  [[nodiscard]] bool is_peer() const { return peer.value_or(false); }
  // A held scratch of format 2 may have links into this directory, which stand for large results
  // of the job's other nodes.
  [[nodiscard]] std::string format_2_files() const {
    return text("{}/.stagehand-steps-{}.{}", origin, job, restarts);
  }
  // ".JOBID.NODE".
  [[nodiscard]] std::string suffix() const { return text(".{}.{}", job, node); }
};

// `run` is the run's directory.
Result<Context> read_context(const std::string& run);
Result<> write_context(const Dir& work, const Context& context);

// For the job's other nodes.
std::string encode_context(const Context& context);
Result<Context> decode_context(std::string_view line);

}  // namespace stagehand
