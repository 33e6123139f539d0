#include "stage/out/pack_results.hpp"

#include <unistd.h>

#include <cstring>

#include "copy/archive.hpp"
#include "copy/file_copy.hpp"
#include "stage/s3/object_store.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<FileInfo> write_archive(const Job& job, const Listing& members, const Dir& directory,
                               const std::string& temporary, const std::string& shown,
                               Meter& meter) {
  best_effort(directory.remove_file(temporary));
  auto file = directory.open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file) return cannot("create", shown, file.error().code);
  TRY(pack_archive(members, job.workspace.scratch(), file->get(), shown, meter));
  if (fsync(file->get()) != 0 && errno != EINVAL) return cannot("write", shown);
  TRY(file->close(shown));
  return directory.info(temporary);
}

Result<> pack(const Job& job, const Listing& members, const std::string& archive,
              ClashSettler& settler, ClashRules rules, Meter& meter) {
  // An upload that is cut off would leave a short object, so for a bucket the archive is made
  // first.
  const bool uploads = is_object(archive);
  const Dir directory = TRY(
      Dir::make(uploads ? job.workspace.directory().path() : std::string(parent_path(archive))));
  CopyOptions options{.token = job.workspace.token()};
  options.on_clash = [&](const Arrival& arrival) { return settler.settle(arrival, rules); };
  const FileCopier copier(options, meter);
  const std::string name(base_name(archive));
  const std::string temporary = copier.temporary_name(name);
  const auto place = [&]() -> Result<> {
    const FileInfo written =
        TRY(write_archive(job, members, directory, temporary, shown_path(archive), meter));
    if (uploads) {
      return ObjectStore(job.context().environment, job.config)
          .copy_one(directory.path_of(temporary), archive,
                    rules.may_replace ? "" : replaced_suffix(job.context()));
    }
    // It has no single source in scratch, which this entry never matches.
    const Folder folder{job.workspace.scratch(), directory.path()};
    const Entry entry{temporary, FileInfo{.changed = -1}};
    TRY(copier.place({directory, temporary, directory, name, folder, entry, written},
                     [&](const Copied& copied) { settler.note_written(copied); }));
    return directory.sync();
  };
  auto placed = place();
  best_effort(directory.remove_file(temporary));
  return placed;
}

}  // namespace

FileInfo fingerprint_of(const Listing& members) {
  FileInfo sum;
  for (const auto& folder : members.folders) {
    for (const auto& entry : folder.entries) {
      const Fact version =
          fact::staged(join_path(base_name(folder.destination), entry.name), entry.info);
      uint64_t bits = 0;
      memcpy(&bits, version.data(), sizeof bits);
      sum.inode += bits;
    }
    sum.size += folder.entries.size() + 1;
  }
  return sum;
}

CopyReport pack_results(const Job& job, const Listing& members, const std::string& archive,
                        ClashSettler& settler, ClashRules rules) {
  return metered(job, Direction::out, members.totals(), archive, [&](Meter& meter) {
    CopyReport report;
    const auto packed = pack(job, members, archive, settler, rules, meter);
    if (packed) report.copied = members.totals();
    if (!packed) report.problems.add(packed.error());
    return report;
  });
}

}  // namespace stagehand
