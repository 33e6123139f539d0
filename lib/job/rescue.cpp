#include "job/rescue.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "job/messages.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

Result<std::string> rescue_path(const Job& job) {
  std::string pattern;
  for (const char letter : job.config.scratch.rescue_dir) {
    pattern += letter == '%' ? "%" : escape_pattern({&letter, 1});
  }
  pattern = for_node(pattern, job.context().node);
  const std::string named =
      tidy_path(unescape_pattern(TRY(fill_placeholders(pattern, job.context().environment))));
  // The origin may have been private, so a directory that others can enter gets one inside that
  // they cannot.
  for (const auto& path : {named, join_path(named, "stagehand-" + job.context().job)}) {
    const FileInfo info = TRY(info_of(TRY(Dir::make(path, 0700)).path()));
    if (info.owner == geteuid() && (info.mode & (S_IRWXG | S_IRWXO)) == 0) return path;
  }
  return fail("others can enter {}", named);
}

}  // namespace

Delivery rescue(const Job& job, Verify verify, std::string_view why) {
  const Context& context = job.context();
  if (job.config.scratch.rescue_dir.empty()) return {};
  const auto directory = rescue_path(job);
  DeliveryRule rule = final_rule(context, verify, Unlisted::bring);
  rule.elsewhere = directory.value_or("");
  Delivery delivery = directory ? deliver(job, rule) : Delivery{};
  if (const auto done = directory ? delivery.problems.result() : Failure(directory.error());
      !done) {
    report_problem(context,
                   "the results could not be moved to scratch.rescue_dir: " + done.error().message);
    return delivery;
  }
  const std::string message =
      text("{}; they are in {}, from where you can move them", why, *directory);
  tell_syslog(Urgency::problem, text("job {} on {}: {}", context.job, context.node, message));
  say(message);
  return delivery;
}

}  // namespace stagehand
