#include "job/view/in_step.hpp"

#include "stage/checkpoint/resume.hpp"
#include "stage/in/directory_copy.hpp"
#include "stage/ledger.hpp"
#include "stage/results/delivery.hpp"
#include "stage/results/departures.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

Result<> save_copy(const Job& job) {
  if (!job.context().layout.is_in_place()) return {};
  const Fd lock = TRY(job.workspace.lock());
  if (TRY(read_run_state(job.workspace.run())).phase != Phase::running) return {};
  const Delivery delivery = deliver(job, saving_rule(job.context(), Trigger::handover));
  for (const auto& note : delivery.notes) say(note);
  if (delivery.returned.files > 0) best_effort(publish_resume_list(job.workspace));
  return delivery.problems.result();
}

Result<> refresh_copy(const Job& job, const std::string& step) {
  if (!job.context().layout.is_in_place()) return {};
  const Fd lock = TRY(job.workspace.lock());
  const Dir& work = job.workspace.directory();
  if (!step.empty() && trim(work.read("refreshed").value_or("")) == step) return {};
  TRY(settle_shown(job));
  TRY(refresh_mirror(job, {""}));
  return rewrite_line(work, "refreshed", step + "\n", 0600, Durability::cached);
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
