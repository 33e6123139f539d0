#include "job/view/company.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "stage/in/extent.hpp"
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
  std::optional<std::string> cluster{};

  static void members(auto& self, auto each) {
    each("origin", self.origin);
    each("job", self.job);
    each("node", self.node);
    each("restarts", self.restarts);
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
         !dependency.starts_with(text("after:{}(", ours));
}

}  // namespace

Company::Company(const Workspace& workspace, const Environment& environment)
    : workspace_(&workspace) {
  if (environment.find("SLURM_JOB_ID")) cluster_ = environment.get("SLURM_CLUSTER_NAME");
}

Result<Company> Company::claim_origin(const Workspace& workspace, const Environment& environment) {
  const Context& context = workspace.context;
  Company company(workspace, environment);
  const Claim claim{context.origin, context.job, context.node, context.restarts, company.cluster_};
  TRY(replace_file(TRY(Dir::open(context.origin)), claim_name(workspace), encode_record(claim),
                   0644, Durability::cached, workspace.token()));
  const Strings claims = claims_over(context.origin);
  if (company.cluster_) {
    auto jobs = ask_queue({"JobID", "StateCompact", "Dependency", "WorkDir"},
                          {text("--user={}", getuid())}, environment);
    if (!jobs) return within("Slurm did not say where your other jobs work", jobs.error());
    company.jobs_ = std::move(*jobs);
  }
  TRY(company.check_claims(claims));
  TRY(company.check_queue());
  return company;
}

Result<> Company::check_claims(const Strings& paths) const {
  const Context& context = workspace_->context;
  int64_t newest = 0;
  for (const auto& job : jobs_) newest = std::max(newest, to_integer(job.at("JobID")).value_or(0));
  const auto has_ended = [&](const Claim& claim) {
    if (!cluster_ || claim.cluster != cluster_) return false;
    if (claim.job == context.job) return claim.restarts < context.restarts;
    // One that was submitted after the query is not in the list either.
    return to_integer(claim.job) < newest &&
           std::ranges::none_of(
               jobs_, [&](const auto& job) { return job.at("JobID") == claim.job; });
  };
  for (const auto& path : paths) {
    if (base_name(path) == claim_name(*workspace_)) continue;
    const auto line = TRY(if_present(read_file(path)));
    if (!line) continue;
    const Claim claim = TRY(decode_record<Claim>(*line, path));
    // "cp -r" takes a claim along.
    const auto original = info_of(join_path(claim.origin, base_name(path)));
    if (has_ended(claim) || (original && original->inode != TRY(info_of(path)).inode)) {
      unlink(path.c_str());
      continue;
    }
    return fail(
        "job {} on {} has a copy of {}{}", claim.job, claim.node, parent_path(path),
        cluster_ && claim.cluster == cluster_ ? "" : "; if that job has ended, delete " + path);
  }
  return {};
}

Result<> Company::check_queue() const {
  const Context& context = workspace_->context;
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
  // Their file servers may hang.
  const auto other = others.empty() ? find() : run_forked(find, 30s);
  if (!other) return within("the directories of your other jobs cannot be examined", other.error());
  if (!other->empty()) return fail("your job {} also works in {}", *other, context.origin);
  return {};
}

void withdraw_claim(const Workspace& workspace) {
  if (workspace.context.layout.is_in_place())
    unlink(join_path(workspace.context.origin, claim_name(workspace)).c_str());
}

}  // namespace stagehand
