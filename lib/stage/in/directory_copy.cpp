#include "stage/in/directory_copy.hpp"

#include <algorithm>

#include "stage/canary.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sync/recorder.hpp"

namespace stagehand {
namespace {

// An empty file or directory, on which the real one is mounted.
Result<> make_mount_point(const Job& job, Index& index, const Passthrough& real) {
  const Dir holder =
      TRY(Dir::make(join_path(job.workspace.scratch(), parent_path(real.name)), 0700));
  const std::string own(base_name(real.name));
  if (real.is_directory) TRY(holder.make_child(own, 0700));
  if (!real.is_directory) TRY(holder.open_file(own, O_WRONLY | O_CREAT | O_EXCL, 0600));
  index.put({.name = real.name,
             .local = Stamp::of(TRY(holder.info(own))),
             .remote = Stamp::of(TRY(info_of(join_path(job.context().origin, real.name)))),
             .flags = IndexEntry::kPassthrough | IndexEntry::kInput});
  return {};
}

}  // namespace

Result<Totals> make_directory_copy(const Job& job, CopyExtent extent) {
  const std::string& origin = job.context().origin;
  const std::string copy = TRY(Dir::make(job.workspace.scratch(), 0700)).path();
  TRY(make_canary(job.workspace));
  TRY(need_room(job, copy, room_for(extent.listing), "the copy takes"));
  Index index(index_path(job.workspace));
  for (const auto& real : extent.passthroughs) TRY(make_mount_point(job, index, real));

  Recorder recorder(index, copy, origin, IndexEntry::kDisposable);
  CopyOptions options = recorder.options();
  options.safety = Safety::direct;
  options.threads = job.threads({{origin, copy}});
  options.update_directories = true;
  const CopyReport report = transfer(job, Direction::in, std::move(extent.listing), options);
  TRY(recorder.flush());
  TRY(without_vanished(report.problems).result());
  return report.copied;
}

}  // namespace stagehand
