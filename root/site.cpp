#include "root/site.hpp"

#include <unistd.h>

#include "store/settings.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand::root {
namespace {

constexpr const char* kSettingsName = ".settings";

Result<Site> parse(const Programs& programs, std::string contents, const std::string& path) {
  Config config = TRY(parse_config(contents, path));
  return Site{programs.for_users, std::move(contents), std::move(config)};
}

Site fitted_to(const JobOnNode& job, Site site) {
  site.is_own = !job.own_store.empty();
  site.limit =
      site.config.scratch.limit ? std::min<uint64_t>(job.size.value_or(0), 1ULL << 60U) : 0;
  if (site.is_own) {
    site.config.scratch.roots = {std::string(kTmpdirRoot)};
    site.config.scratch.state_dir = job.own_store;
  }
  return site;
}

}  // namespace

Result<Site> Site::load(const Programs& programs, const std::string& config_path) {
  if (geteuid() != 0) return parse(programs, TRY(read_config(config_path)), config_path);
  GoodSettings settings = TRY(good_settings(config_path));
  if (!settings.fault.empty())
    tell_syslog(Urgency::problem,
                settings.fault + "; the node goes on with its last good settings");
  return Site{programs.for_users, std::move(settings.text), std::move(settings.config)};
}

Result<Site> Site::to_open(const JobOnNode& job) {
  return fitted_to(job, TRY(load(job.programs, job.config_path)));
}

Site Site::to_close(const JobOnNode& job) {
  const auto site = to_open(job);
  if (site && !site->config_text.empty()) return *site;
  const auto earlier =
      read_file(join_path(job.index_path(), kSettingsName)).and_then([&](std::string kept) {
        return parse(job.programs, std::move(kept), job.config_path);
      });
  if (site && (!earlier || earlier->config_text.empty())) return *site;
  report(job.job, job.node,
         text("{}; the job goes on with {}",
              site ? job.config_path + " is missing or empty" : site.error().message,
              earlier ? "the settings that it started with" : "the default settings"));
  return fitted_to(job, earlier.value_or(Site{job.programs.for_users, "", {}, true}));
}

Result<> Site::keep_for(const JobOnNode& job) const {
  return replace_file(TRY(Dir::open(job.index_path())), kSettingsName, config_text, 0600,
                      Durability::cached);
}

void report(uint32_t job, std::string_view node, std::string_view problem) {
  tell_syslog(Urgency::problem, text("job {} on {}: {}", job, node, problem));
}

}  // namespace stagehand::root
