#include "job/view/in_step.hpp"

#include "stage/checkpoint/resume.hpp"
#include "stage/in/mirror.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/ledger.hpp"
#include "stage/out/delivery.hpp"
#include "stage/out/departures.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

// The first of a step's tasks does the work, and the others wait for it.
Result<> once_for(const Job& job, const std::string& step, const std::function<Result<>()>& work) {
  const Fd lock = TRY(job.workspace.lock());
  const Dir& directory = job.workspace.directory();
  if (!step.empty() && trim(directory.read("refreshed").value_or("")) == step) return {};
  TRY(work());
  return note_fresh(job.workspace, step);
}

}  // namespace

Result<> note_fresh(const Workspace& workspace, const std::string& step) {
  return rewrite_line(workspace.directory(), "refreshed", step + "\n", 0600, Durability::cached);
}

Result<> save_copy(const Job& job) {
  if (!job.context().layout.is_in_place() && !job.context().layout.starts_inside) return {};
  const Fd lock = TRY(job.workspace.lock());
  if (TRY(read_standing(job.workspace.run())).phase != Phase::running) return {};
  const Delivery delivery = deliver(job, saving_order(job.context(), Occasion::handover));
  for (const auto& note : delivery.notes) say(note);
  if (job.context().nodes && !job.context().layout.has_view())
    best_effort(job.workspace.directory().make_link(kVisitedName, "yes"));
  // By this list, the job's other nodes find the files.
  auto published = delivery.returned.files > 0 ? publish_resume_list(job.workspace) : Result<>{};
  if (job.context().nodes && !published) return published;
  return delivery.problems.result();
}

Result<> refresh_copy(const Job& job, const std::string& step) {
  if (!job.context().layout.is_in_place()) return {};
  return once_for(job, step, [&]() -> Result<> {
    TRY(settle_shown(job));
    return refresh_mirror(job, {""});
  });
}

Result<> catch_up_once(const Job& job, const Environment& environment, const Mentions& mentions) {
  return once_for(job, environment.get("SLURM_STEP_ID"),
                  [&] { return catch_up(job, environment, mentions); });
}

Result<> make_real_directory(const Job& job, const std::string& path) {
  const std::string& origin = job.context().origin;
  if (!job.context().layout.is_in_place() || is_directory(path)) return {};
  const Fd lock = TRY(job.workspace.lock());
  TRY(settle_shown(job));
  Ledger ledger(job.workspace);
  std::string name;
  for (const auto& part : split(path_below(origin, path).value_or(""), "/")) {
    name = join_path(name, part);
    const mode_t mode = TRY(info_of(join_path(job.workspace.scratch(), name))).permissions();
    if (mkdir(join_path(origin, name).c_str(), mode | S_IRWXU) == 0)
      ledger.add({name,
                  join_path(origin, name),
                  Placed::Role::provisional,
                  0,
                  {.mode = static_cast<uint16_t>(S_IFDIR | mode)}});
  }
  return {};
}

}  // namespace stagehand
