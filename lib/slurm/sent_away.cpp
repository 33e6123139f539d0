#include "slurm/sent_away.hpp"

#include "sys/clock.hpp"
#include "sys/identity.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kRestartCount = "SLURM_RESTART_COUNT";
constexpr std::chrono::nanoseconds kLifeOfNote = 90 * 24h;

std::string sent_away_path(const Environment& job) {
  return text("{}/.stagehand/sent-away/{}.{}", home_in(job).value_or(""), job.get("SLURM_JOB_ID"),
              digest(job.get("SLURM_CLUSTER_NAME")));
}

// One job in a hundred does this, so that a large array does not list the directory for each task.
void drop_old_notes(const Dir& notes, const Environment& job) {
  if (!job.get("SLURM_JOB_ID").ends_with("00")) return;
  for (const auto& name : notes.names().value_or(Strings{})) {
    if (const auto info = notes.info(name);
        info && wall_clock() - info->modified > kLifeOfNote.count())
      best_effort(notes.remove_file(name));
  }
}

}  // namespace

int64_t restarts_of(const Environment& job) {
  return to_integer(job.find(kAllRestarts).value_or(job.get(kRestartCount))).value_or(0);
}

SentAway SentAway::of(const Environment& job) {
  if (restarts_of(job) == 0) return {};
  const std::string path = sent_away_path(job);
  const auto note = decode_record<SentAway>(read_file(path).value_or(""), path);
  return note && note->moves + note->waits <= restarts_of(job) ? *note : SentAway{};
}

Result<> SentAway::save(const Environment& job) const {
  const std::string path = sent_away_path(job);
  const Dir notes = TRY(Dir::make(std::string(parent_path(path)), 0700));
  drop_old_notes(notes, job);
  return replace_file(notes, std::string(base_name(path)), encode_record(*this), 0600,
                      Durability::synced);
}

Environment restart_variables(const Environment& job) {
  const SentAway note = SentAway::of(job);
  Environment variables;
  if (note.moves + note.waits == 0) return variables;
  const int64_t begun = restarts_of(job) - note.moves - note.waits;
  variables.set(kAllRestarts, std::to_string(restarts_of(job)));
  variables.set(kRestartCount, begun == 0 ? "" : std::to_string(begun));
  return variables;
}

}  // namespace stagehand
