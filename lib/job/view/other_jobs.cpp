#include "job/view/other_jobs.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "stage/in/extent.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// A directory above the origin with more names than this has no copy.
constexpr size_t kMostNamesAbove = 100'000;

struct Claim {
  std::string origin;
  std::string job;
  std::string node;
  int64_t restarts = 0;
  bool has_copy = true;
  std::optional<std::string> cluster{};

  static void members(auto& self, auto each) {
    each("origin", self.origin);
    each("job", self.job);
    each("node", self.node);
    each("restarts", self.restarts);
    each("copy", self.has_copy);
    each("cluster", self.cluster);
  }
};

std::string claim_name(const Workspace& workspace) {
  return text("{}{}", kClaimPrefix, workspace.token());
}

// In the directory, and in those of the user's above it.
Strings claims_over(std::string path) {
  Strings claims;
  for (; path.size() > 1; path = std::string(parent_path(path))) {
    const auto info = info_of(path);
    const auto directory = info && info->owner == geteuid() ? Dir::open(path) : fail("another's");
    if (!directory) continue;
    size_t count = 0;
    best_effort(directory->for_each([&](const char* name, const auto& /*is_directory*/) {
      if (std::string_view(name).starts_with(kClaimPrefix))
        claims.push_back(directory->path_of(name));
      return ++count < kMostNamesAbove;
    }));
  }
  return claims;
}

// A job that waits only for ours to start is about to run beside it.
bool waits_on_dependency(const QueueRow& job, const std::string& ours) {
  const std::string& dependency = job.at("Dependency");
  return job.at("StateCompact") == "PD" && !dependency.empty() &&
         !holds_any(dependency, {text("after:{}(", ours), text("after:{}+", ours)});
}

std::optional<std::string> cluster_of(const Environment& environment) {
  if (!environment.find("SLURM_JOB_ID")) return std::nullopt;
  return environment.get("SLURM_CLUSTER_NAME");
}

// A claim goes when its job's results have returned.
Result<> await_withdrawal(const Job& job, const std::string& path, const Claim& claim) {
  announce_wait(claim.job, job.config);
  for (const auto deadline = Clock::now() + job.config.transfer.chain_wait; fresh_info_of(path);
       std::this_thread::sleep_for(200ms)) {
    if (job.stop != nullptr && *job.stop) return fail("the wait was interrupted");
    if (Clock::now() > deadline) return give_up_on(claim.job, job.config);
  }
  return {};
}

}  // namespace

OtherJobs::OtherJobs(const Job& job, const Environment& environment)
    : job_(&job), cluster_(cluster_of(environment)) {}

Result<OtherJobs> OtherJobs::claim_origin(const Job& job, const Environment& environment) {
  OtherJobs company(job, environment);
  TRY(write_claim(job.workspace, environment));
  company.early_claims_ = claims_over(job.context().origin);
  if (company.cluster_) {
    auto jobs = ask_queue({"JobID", "StateCompact", "Dependency", "WorkDir"},
                          {text("--user={}", getuid())}, environment);
    if (!jobs) return within("Slurm did not say where your other jobs work", jobs.error());
    company.jobs_ = std::move(*jobs);
  }
  TRY(company.check_claims(company.early_claims_));
  TRY(company.check_queue());
  return company;
}

Result<> OtherJobs::check_claims(const Strings& paths) const {
  const Context& context = job_->context();
  std::map<int64_t, std::string> states;
  for (const auto& job : jobs_)
    states[to_integer(job.at("JobID")).value_or(0)] = job.at("StateCompact");
  for (const auto& path : paths) {
    const auto line = TRY(if_present(read_file(path)));
    if (!line || base_name(path) == claim_name(job_->workspace)) continue;
    const std::string remedy = "; if that job has ended, delete " + path;
    const auto claim = decode_record<Claim>(*line, "another job's claim on the directory");
    if (!claim) return fail("{}{}", claim.error().message, remedy);
    const bool is_listable = cluster_ && claim->cluster == cluster_ && !states.empty();
    const int64_t job = to_integer(claim->job).value_or(0);
    const auto state = states.find(job);
    // A job that was submitted after the query is not in the list either.
    const bool has_ended =
        is_listable &&
        (claim->job == context.job
             ? claim->restarts < context.restarts
             : state == states.end() && (has(early_claims_, path) || job < states.rbegin()->first));
    // "cp -r" takes a claim along.
    const auto original = info_of(join_path(claim->origin, base_name(path)));
    if (has_ended || (original && original->inode != info_of(path).value_or(*original).inode)) {
      unlink(path.c_str());
      continue;
    }
    if (is_listable && state != states.end() && state->second == "CG") {
      if (claim->has_copy) TRY(await_withdrawal(*job_, path, *claim));
      continue;
    }
    return fail("job {} on {} {} {}{}", claim->job, claim->node,
                claim->has_copy ? "has a copy of" : "works in", parent_path(path),
                is_listable ? "" : remedy);
  }
  return {};
}

Result<> OtherJobs::check_queue() const {
  const Context& context = job_->context();
  std::map<std::string, std::string> others;  // a job for each directory
  for (const auto& job : jobs_) {
    if (job.at("JobID") != context.job && job.at("StateCompact") != "CG" &&
        !waits_on_dependency(job, context.job))
      others.emplace(job.at("WorkDir"), job.at("JobID"));
  }
  // squeue ends a path at a line break.
  const std::string listed = context.origin.substr(0, context.origin.find('\n'));
  const auto find = [&]() -> Result<std::string> {
    for (const auto& [directory, job] : others) {
      if (directory == listed || path_below(context.origin, resolved_path(directory))) return job;
    }
    return "";
  };
  // The file servers of the other jobs' directories may hang.
  const auto other = others.empty() ? find() : run_forked(find, 30s);
  if (!other) return within("the directories of your other jobs cannot be examined", other.error());
  if (!other->empty()) return fail("your job {} also works in {}", *other, context.origin);
  return {};
}

Result<> await_ending_copies(const Job& job, const Environment& environment) {
  // An array that follows no job is spared a listing for each task.
  if (environment.find("SLURM_ARRAY_TASK_ID") && environment.get("SLURM_JOB_DEPENDENCY").empty())
    return {};
  for (const auto& path : claims_over(job.context().origin)) {
    const auto claim = decode_record<Claim>(read_file(path).value_or(""), path);
    if (!claim || !claim->has_copy || !claim->cluster ||
        claim->cluster != cluster_of(environment) || !to_integer(claim->job) ||
        claim->job == job.context().job)
      continue;
    const auto ending = ask_queue({"JobID"}, {"--jobs=" + claim->job, "--states=CG"}, environment);
    if (ending && !ending->empty()) TRY(await_withdrawal(job, path, *claim));
  }
  return {};
}

void announce_wait(const std::string& predecessor, const Config& config) {
  say(text("job {} is still returning its results; waiting for it, for at most {}", predecessor,
           format_time(config.transfer.chain_wait)));
}

Failure give_up_on(const std::string& predecessor, const Config& config) {
  return Failure(
      Error{text("job {} has not returned its results within {} (transfer.chain_wait), so this job "
                 "would start from older files; submit it again when that job has left the queue",
                 predecessor, format_time(config.transfer.chain_wait)),
            kStillReturning});
}

Result<> write_claim(const Workspace& workspace, const Environment& environment) {
  const Context& context = workspace.context;
  const Claim claim{context.origin,
                    context.job,
                    context.node,
                    context.restarts,
                    context.layout.is_in_place(),
                    cluster_of(environment)};
  return replace_file(TRY(Dir::open(context.origin)), claim_name(workspace), encode_record(claim),
                      0644, Durability::cached, workspace.token());
}

bool may_have_claim(const Context& context) {
  return context.layout.is_in_place() || !context.plan.in_place.value_or("").empty();
}

void withdraw_claim(const Workspace& workspace) {
  if (may_have_claim(workspace.context))
    unlink(join_path(workspace.context.origin, claim_name(workspace)).c_str());
}

}  // namespace stagehand
