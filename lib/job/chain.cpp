#include "job/chain.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "job/held_notes.hpp"
#include "job/view/other_jobs.hpp"
#include "slurm/slurm_command.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/results/delivery.hpp"
#include "store/task_request.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// This file's length counts the jobs that were submitted with a save.
constexpr const char* kHandovers = "handovers";

// A script that has submitted its successor may need a moment more to end.
constexpr auto kTimeToEnd = 5s;

std::string mark_of(const Workspace& workspace) {
  return return_mark(workspace.context.origin, workspace.directory().path());
}

uint64_t handovers(const Workspace& workspace) {
  return workspace.directory().info(kHandovers).value_or(FileInfo{}).size;
}

bool follows_namesakes(const Environment& environment) {
  return holds(lower(environment.get("SLURM_JOB_DEPENDENCY")), "singleton");
}

// The parent, and the jobs that this one follows even if they fail.
Strings named_predecessors(const Environment& environment) {
  Strings jobs = split(environment.get(variable::kParent), " ");
  for (const auto& condition : split(lower(environment.get("SLURM_JOB_DEPENDENCY")), ",?")) {
    const Strings words = split(condition, ":");
    if (!words.empty() && has({"afterany", "afternotok"}, words[0]))
      jobs.insert(jobs.end(), words.begin() + 1, words.end());
  }
  return jobs;
}

// A staged job has a note from its start until its results are safe. An array has many, and each
// of its tasks would read them all.
std::vector<HeldNote> predecessors_notes(const Environment& environment) {
  const auto home = home_in(environment);
  if (!home) return {};
  if (follows_namesakes(environment)) return read_held_notes(*home);
  return read_held_notes(*home, named_predecessors(environment));
}

// An epilog holds what it has not delivered in its time, and its job then leaves the queue.
Result<> check_held(const Context& context, const Environment& environment) {
  const Strings named = named_predecessors(environment);
  if (named.empty() && !follows_namesakes(environment)) return {};
  const std::string name = environment.get("SLURM_JOB_NAME");
  const auto check = [&](const std::string& job, bool is_namesake, const std::string& node,
                         const std::string& file) -> Result<> {
    const bool precedes = has(named, job) || (is_namesake && follows_namesakes(environment));
    if (!precedes || job == context.job) return {};
    return fail(
        "results of job {0} are held on {1}, so this job would start from older files; run "
        "'stagehand recover {0} --node {1}', or if they are lost delete {2}, and submit it again",
        job, node, file);
  };
  for (const auto& note : predecessors_notes(environment)) {
    const bool is_namesake = note.undelivered == name && note.origin == context.origin;
    if (note.undelivered) TRY(check(note.job, is_namesake, note.node, note.file));
  }
  Strings origins{context.origin};
  if (const auto mark = environment.find(variable::kParentMark))
    add_once(origins, std::string(parent_path(*mark)));
  for (const auto& origin : origins) {
    for (const auto& mark : read_held_marks(origin)) {
      const bool is_namesake = mark.name_digest == digest(name) && origin == context.origin;
      TRY(check(std::to_string(mark.run.job), is_namesake, mark.run.node, mark.file));
    }
  }
  return {};
}

// The jobs that are still at it. If Slurm does not answer, only the mark is known.
Strings returning_jobs(const Environment& environment, bool is_marked) {
  const std::string parent = environment.get(variable::kParent);
  const bool is_singleton = follows_namesakes(environment);
  const auto rows = ask_queue({"JobID", "StateCompact", "Name"},
                              {is_singleton ? text("--user={}", getuid()) : "--jobs=" + parent,
                               is_marked ? "--states=R,S,ST,CG" : "--states=CG"},
                              environment);
  if (!rows) return is_marked && !is_unknown_job(rows.error()) ? Strings{parent} : Strings{};
  Strings jobs;
  for (const auto& row : *rows) {
    const bool is_namesake = is_singleton && row.at("StateCompact") == "CG" &&
                             row.at("Name") == environment.get("SLURM_JOB_NAME");
    if (row.at("JobID") == parent || is_namesake) jobs.push_back(row.at("JobID"));
  }
  return jobs;
}

}  // namespace

Result<> hand_over(const Job& job) {
  const Workspace& workspace = job.workspace;
  if (final_rule(job.context()).empty() && !job.context().layout.has_view()) return {};
  TRY(write_all(
      TRY(workspace.directory().open_file(kHandovers, O_WRONLY | O_CREAT | O_APPEND, 0600)).get(),
      "\n", kHandovers));
  announce_return(workspace);
  const Fd lock = TRY(workspace.lock());
  const uint64_t count = handovers(workspace);
  const Delivery delivery = deliver(job, saving_rule(job.context(), Trigger::handover));
  if (delivery.returned.files > 0) best_effort(publish_resume_list(workspace));
  for (const auto& note : delivery.notes) say(note);
  if (handovers(workspace) == count) end_return(workspace);
  return delivery.problems.result();
}

void announce_return(const Workspace& workspace) {
  if (handovers(workspace) > 0)
    best_effort(open_file(mark_of(workspace), O_WRONLY | O_CREAT | O_NOFOLLOW, 0600));
}

void end_return(const Workspace& workspace) {
  if (handovers(workspace) > 0) unlink(mark_of(workspace).c_str());
}

Result<> wait_for_predecessors(const Context& context, const Config& config,
                               const Environment& environment, const std::atomic<bool>* stop) {
  if (!to_integer(environment.get(variable::kParent)) && !follows_namesakes(environment))
    return check_held(context, environment);
  const auto start = Clock::now();
  const std::string mark = environment.get(variable::kParentMark);
  // Under --stage, a parent that is still running would be company.
  const auto& copied = context.plan.in_place;
  const bool may_meet = copied && !environment.find("SLURM_ARRAY_TASK_ID") &&
                        (!copied->empty() || path_below(context.origin, parent_path(mark)));
  auto last_marked = start;
  for (bool has_said = false; stop == nullptr || !*stop;) {
    const bool is_marked = !mark.empty() && fresh_info_of(mark, Links::keep);
    if (is_marked) last_marked = Clock::now();
    const bool may_be_ending = !is_marked && may_meet && Clock::now() - last_marked < kTimeToEnd;
    const Strings jobs = returning_jobs(environment, is_marked || may_be_ending);
    if (jobs.empty()) break;
    if (!may_be_ending && !std::exchange(has_said, true)) announce_wait(jobs[0], config);
    const auto waited = Clock::now() - start;
    if (waited >= config.transfer.chain_wait && !may_be_ending) {
      if (is_marked) return give_up_on(jobs[0], config);
      for (const auto& note : predecessors_notes(environment)) {
        if (has(jobs, note.job) && !note.removal) return give_up_on(note.job, config);
      }
      say(text("job {} is still ending, but shows no sign of staged results", jobs[0]));
      break;
    }
    // Each look is a request to slurmctld.
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>(waited / 4, may_be_ending ? 1s : 200ms, 10s));
  }
  return check_held(context, environment);
}

}  // namespace stagehand
