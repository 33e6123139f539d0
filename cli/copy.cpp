// stagehand copy: the copy engine alone.
#include "copy/copy.hpp"

#include "cli/command.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "copy/progress.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::cli {
namespace {

Result<Route> route_for(const std::string& source, const std::string& destination) {
  if (source.empty() || destination.empty()) return fail("a path is empty");
  const std::string here = TRY(working_directory());
  const bool is_tree = TRY(info_of(source)).is_directory();
  Route route{TRY(real_path(source)), resolved_path(tidy_path(join_path(here, destination)))};
  if (!is_tree && (destination.ends_with('/') || is_directory(route.destination))) {
    route.destination = join_path(route.destination, base_name(source));
  }
  if (path_below(route.source, route.destination)) {
    return fail("cannot copy {} into itself, {}", source, destination);
  }
  return route;
}

Result<int> copy(const Call& call) {
  const auto start = Clock::now();
  const Config config = TRY(call.config());
  const Route route = TRY(route_for(call.get("SRC"), call.get("DEST")));
  // As in a job, a local copy of what a file server keeps is not waited for to reach the disk.
  const bool inbound = is_remote(route.source) && !is_remote(route.destination);
  const CopyOptions options{
      .safety = inbound ? Safety::whole : Safety::durable,
      .threads = threads_for(config.transfer.threads, {route.source, route.destination}),
      .token = random_token(),
      .update_directories = true};
  Listing listing = list_routes({route}, nullptr, options.threads);
  Meter meter(catch_interruptions(), config.transfer.bandwidth);
  std::optional<Progress> progress(std::in_place, "copying", meter, listing.totals());
  CopyReport report = copy_listing(listing, options, meter);
  progress.reset();
  report.problems.add(listing.problems);

  for (const auto& path : listing.special)
    warn(text("{} is not copied: it is a socket, FIFO or device", path));
  Strings errors;
  for (const auto& error : report.problems.first) errors.push_back(error.message);
  for (const auto& error : errors) complain(error);
  if (call.has("json")) {
    print_json({{"source", route.source},
                {"destination", route.destination},
                {"files", report.copied.files},
                {"bytes", report.copied.bytes},
                {"seconds", seconds_since(start)},
                {"failures", report.problems.count},
                {"errors", errors}});
  } else {
    say(text("copied {} to {} in {:.1f} s{}", describe(report.copied), route.destination,
             seconds_since(start),
             errors.empty() ? "" : ", with " + count_of(report.problems.count, "failure")));
  }
  return errors.empty() ? kSuccess : kFailure;
}

}  // namespace

Subcommand copy_command() {
  using Kind = Parameter::Kind;
  return {"copy",
          "Make DEST a copy of the tree or file SRC, in parallel; each file appears whole",
          "  stagehand copy /projects/lab/dataset $TMPDIR/dataset",
          {{Kind::operand, "SRC", "A directory or a file"},
           {Kind::operand, "DEST", "The copy; what else is in it stays"},
           json_flag()},
          copy};
}

}  // namespace stagehand::cli
