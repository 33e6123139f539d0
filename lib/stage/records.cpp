#include "stage/records.hpp"

#include "stage/full_disk.hpp"
#include "stage/room.hpp"
#include "sys/path.hpp"

namespace stagehand {

Result<> start_records(const Workspace& workspace) {
  TRY(start_disk_record(workspace));
  return Index(index_path(workspace)).create();
}

std::string index_path(const Workspace& workspace) {
  return workspace.directory().path_of(kIndexName);
}

std::string index_path(const Workspace& workspace, size_t cached) {
  return join_path(workspace.overlay_path(cached), kIndexName);
}

Pair pair_of(const Job& job, Index& index, const std::string& local, const std::string& remote,
             const Rule& rule, bool is_running, std::function<bool(const Folder&)> may_replace) {
  const Context& context = job.context();
  return {local,
          remote,
          index,
          rule,
          {.job = context.job,
           .suffix = context.suffix(),
           .token = job.workspace.token(),
           .directory = std::string(parent_path(local)),
           .started = context.started,
           .umask = context.umask,
           .logs = context.slurm_files,
           .is_running = is_running,
           .disk_was_full =
               [&workspace = job.workspace, is_running] {
                 return (is_running && disk_is_full(workspace)) ||
                        disk_was_full(workspace).value_or(true);
               }},
          {.send =
               [job, may_replace = rule.keeps_older ? nullptr : std::move(may_replace)](
                   Listing listing, CopyOptions options) {
                 return transfer(job, Direction::out, std::move(listing), std::move(options),
                                 may_replace);
               },
           .fetch =
               [job, local](Listing listing, CopyOptions options) {
                 CopyReport refused;
                 const auto room = need_room(job, local, room_for(listing), "the copy takes");
                 if (room)
                   return transfer(job, Direction::in, std::move(listing), std::move(options));
                 refused.problems.add(room.error());
                 return refused;
               },
           .metered =
               [job](const Listing& listing, const std::function<CopyReport(Meter&)>& work) {
                 return metered(job, Direction::out, listing.totals(),
                                listing.folders[0].destination, work);
               },
           .threads =
               [job](const Strings& remote_paths) {
                 return threads_for(job.config.transfer.threads, remote_paths);
               },
           .is_mounted = [](std::string_view address) { return source_at(address).is_mounted(); }}};
}

}  // namespace stagehand
