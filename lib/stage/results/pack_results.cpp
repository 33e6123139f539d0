#include "stage/results/pack_results.hpp"

#include <unistd.h>

#include "copy/archive.hpp"
#include "copy/file_copy.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// Only those who can read all of its members can read an archive.
mode_t mode_for(const Listing& members) {
  mode_t common = 0777;
  for (const auto& folder : members.folders) {
    if (folder.info) common &= folder.info->mode;
    for (const auto& entry : folder.entries) common &= entry.info.mode;
  }
  return 0600U | ((common & S_IRGRP) != 0 ? 0060U : 0) | ((common & S_IROTH) != 0 ? 0006U : 0);
}

Result<FileInfo> write_archive(Listing& members, const Dir& directory, const std::string& temporary,
                               const std::string& shown, Meter& meter) {
  best_effort(directory.remove_file(temporary));
  auto file = directory.open_file(temporary, O_WRONLY | O_CREAT | O_EXCL,
                                  mode_for(members) & ~denied_beside(info_of(shown)));
  if (!file) return cannot("create", shown, file.error().code);
  TRY(pack_archive(members, file->get(), shown, meter));
  if (fsync(file->get()) != 0 && errno != EINVAL) return cannot("write", shown);
  TRY(file->close(shown));
  return directory.info(temporary);
}

// `entry` gets the stamp and the place of the archive.
Result<> pack(const Sources& sources, Archive& wanted, const std::string& archive, Placer& placer,
              IndexEntry& entry, Meter& meter) {
  const Job& job = sources.job;
  // An upload that is cut off would leave a short object, so for a bucket the archive is made
  // first.
  const Source& source = source_at(archive);
  const bool uploads = !source.is_mounted();
  const Dir directory = TRY(
      Dir::make(uploads ? job.workspace.directory().path() : std::string(parent_path(archive))));
  CopyOptions options{.token = job.workspace.token()};
  options.on_clash = [&](const Arrival& arrival) {
    return placer.place(arrival, {.may_replace = wanted.may_replace, .name = wanted.path});
  };
  const FileCopier copier(options, meter);
  const std::string name(base_name(archive));
  const std::string temporary = copier.temporary_name(name);
  const auto place = [&]() -> Result<> {
    const FileInfo written =
        TRY(write_archive(wanted.members, directory, temporary, shown_path(archive), meter));
    if (uploads) {
      Listing one;
      one.folders.push_back({directory.path(),
                             std::string(parent_path(archive)),
                             std::nullopt,
                             name,
                             0,
                             {{temporary, written}}});
      const auto suffix = [&](const Folder&) {
        return job.suffix_for_older(wanted.may_replace && !sources.pair.rule.keeps_older);
      };
      return source.carry(one, options, suffix, meter, job.reach()).problems.result();
    }
    // An archive has no single source in scratch, which this entry never matches.
    const Folder folder{job.workspace.scratch(), directory.path(), std::nullopt, name};
    Entry file{temporary, written};
    file.info.changed = -1;
    TRY(copier.place(
        {directory, temporary, directory, name, folder, file, written}, [&](const Copied& copied) {
          const std::string path = directory.path_of(copied.name.empty() ? name : copied.name);
          entry.remote = {.size = copied.written.size,
                          .modified = copied.written.modified,
                          .mode = copied.written.mode};
          sources.pair.set_remote_path(entry, path);
          entry.set(IndexEntry::kBeside, !copied.name.empty() && copied.name != name);
        }));
    return directory.sync();
  };
  auto placed = place();
  best_effort(directory.remove_file(temporary));
  return placed;
}

}  // namespace

std::optional<std::string> pack_results(const Sources& sources, Archive& archive, Placer& placer) {
  const std::string& elsewhere = sources.rule.elsewhere;
  std::string path =
      elsewhere.empty() ? archive.path : join_path(elsewhere, base_name(archive.path));
  IndexEntry entry = sources.pair.entry_for(archive.path, path).forgotten();
  const CopyReport report =
      metered(sources.job, Direction::out, archive.members.totals(), path, [&](Meter& meter) {
        CopyReport done;
        const auto packed = pack(sources, archive, path, placer, entry, meter);
        if (packed) done.copied = archive.members.totals();
        if (!packed) done.problems.add(packed.error());
        return done;
      });
  sources.pair.count(report);
  if (report.problems.count > 0) return std::nullopt;
  entry.local = Stamp::of(fingerprint_of(archive.members));
  entry.round = wall_clock();
  sources.pair.index.put(entry.set(IndexEntry::kRescued, !elsewhere.empty()));
  return path;
}

}  // namespace stagehand
