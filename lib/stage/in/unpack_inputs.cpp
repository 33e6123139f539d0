#include "stage/in/unpack_inputs.hpp"

#include "stage/selection.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<Totals> unpack_one(const Job& job, const Folder& folder, const Entry& entry,
                          const UnpackOptions& options, Meter& meter) {
  const std::string source = folder.source_of(entry);
  Totals unpacked;
  const auto unpack = [&](int file) -> Result<> {
    unpacked = TRY(unpack_archive(file, shown_path(source), folder.destination, options, meter));
    return {};
  };
  TRY(source_at(source).fetch(source, unpack, job.reach()));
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
