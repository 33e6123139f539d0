#include "stage/results/pack_results.hpp"

#include <unistd.h>

#include "copy/archive.hpp"
#include "copy/file_copy.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<FileInfo> write_archive(Listing& members, const Dir& directory, const std::string& temporary,
                               const std::string& shown, Meter& meter) {
  best_effort(directory.remove_file(temporary));
  auto file = directory.open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file) return cannot("create", shown, file.error().code);
  TRY(pack_archive(members, file->get(), shown, meter));
  if (fsync(file->get()) != 0 && errno != EINVAL) return cannot("write", shown);
  TRY(file->close(shown));
  return directory.info(temporary);
}

Result<> pack(const Job& job, Listing& members, const std::string& archive, const Placing& placing,
              Meter& meter) {
  // An upload that is cut off would leave a short object, so for a bucket the archive is made
  // first.
  const Source& source = source_at(archive);
  const bool uploads = !source.is_mounted();
  const Dir directory = TRY(
      Dir::make(uploads ? job.workspace.directory().path() : std::string(parent_path(archive))));
  CopyOptions options{.token = job.workspace.token()};
  options.on_clash = [&](const Arrival& arrival) {
    return placing.settler.settle(arrival, placing.rules);
  };
  const FileCopier copier(options, meter);
  const std::string name(base_name(archive));
  const std::string temporary = copier.temporary_name(name);
  const auto place = [&]() -> Result<> {
    const FileInfo written =
        TRY(write_archive(members, directory, temporary, shown_path(archive), meter));
    if (uploads) {
      Listing one;
      one.folders.push_back({directory.path(),
                             std::string(parent_path(archive)),
                             std::nullopt,
                             name,
                             0,
                             {{temporary, written}}});
      const auto suffix = [&](const Folder&) {
        return job.suffix_for_older(placing.rules.may_replace);
      };
      return source.carry(one, options, suffix, meter, job.reach()).problems.result();
    }
    // It has no single source in scratch, which this entry never matches.
    const Folder folder{job.workspace.scratch(), directory.path()};
    const Entry entry{temporary, FileInfo{.changed = -1}};
    TRY(copier.place({directory, temporary, directory, name, folder, entry, written},
                     [&](const Copied& copied) {
                       placing.settler.note_written(copied);
                       placing.landed(directory.path_of(copied.name.empty() ? name : copied.name),
                                      copied.written);
                     }));
    return directory.sync();
  };
  auto placed = place();
  best_effort(directory.remove_file(temporary));
  return placed;
}

}  // namespace

CopyReport pack_results(const Job& job, Listing& members, const std::string& archive,
                        const Placing& placing) {
  return metered(job, Direction::out, members.totals(), archive, [&](Meter& meter) {
    CopyReport report;
    const auto packed = pack(job, members, archive, placing, meter);
    if (packed) report.copied = members.totals();
    if (!packed) report.problems.add(packed.error());
    return report;
  });
}

}  // namespace stagehand
