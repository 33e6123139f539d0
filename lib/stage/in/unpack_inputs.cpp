#include "stage/in/unpack_inputs.hpp"

#include "stage/s3/object_store.hpp"
#include "stage/selection.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<Totals> unpack_one(const Job& job, const Folder& folder, const Entry& entry,
                          const UnpackOptions& options, Meter& meter) {
  const std::string source = folder.source_of(entry);
  if (!is_object(source)) {
    const Fd file = TRY(open_file(source, O_RDONLY));
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    return unpack_archive(file.get(), source, folder.destination, options, meter);
  }
  Totals unpacked;
  TRY(ObjectStore(job.context().environment, job.config).stream(source, [&](int pipe) -> Result<> {
    unpacked = TRY(unpack_archive(pipe, shown_path(source), folder.destination, options, meter));
    return {};
  }));
  return unpacked;
}

}  // namespace

Result<Totals> unpack_inputs(const Job& job, const Listing& archives, const std::string& root,
                             UnpackOptions options) {
  if (archives.empty()) return Totals{};
  const Excludes excludes =
      TRY(Excludes::compile(job.context().plan.excludes, job.context().environment));
  options.leave_out = [&](const std::string& path) {
    return excludes.cover(path_below(root, path).value_or(""));
  };
  const CopyReport report =
      metered(job, Direction::in, archives.totals(), archives.folders[0].source, [&](Meter& meter) {
        CopyReport done;
        for (const auto& folder : archives.folders) {
          if (folder.info)
            done.problems.add(Error{text("cannot unpack {}: it is a directory", folder.source)});
          for (const auto& entry : folder.entries) {
            if (done.problems.count > 0) break;
            const auto unpacked = unpack_one(job, folder, entry, options, meter);
            if (!unpacked) done.problems.add(unpacked.error());
            done.copied += unpacked.value_or(Totals{});
            meter.finished_file();
          }
        }
        return done;
      });
  TRY(report.problems.result());
  return report.copied;
}

}  // namespace stagehand
