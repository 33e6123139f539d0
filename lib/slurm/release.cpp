#include "slurm/release.hpp"

#include <slurm/slurm_version.h>

#include "sys/format.hpp"

namespace stagehand {

Release Release::built_for() { return of_number(SLURM_VERSION_NUMBER); }

Release Release::of_number(uint64_t number) {
  return {static_cast<int64_t>(SLURM_VERSION_MAJOR(number)),
          static_cast<int64_t>(SLURM_VERSION_MINOR(number))};
}

std::optional<Release> Release::in_text(std::string_view version) {
  version = trim(version);
  const Strings parts = split(version.substr(version.rfind(' ') + 1), ".");
  if (parts.size() < 2) return std::nullopt;
  const auto year = to_integer(parts[0]);
  const auto month = to_integer(parts[1]);
  if (!year || !month) return std::nullopt;
  return Release{*year, *month};
}

std::string Release::name() const { return text("{}.{:02}", year, month); }

std::string_view Release::gres_prefix() const {
  return *this < Release{23, 11} ? "gres:" : "gres/";
}

std::pair<std::string, std::string> Release::exclusive_column() const {
  if (*this < Release{26, 5}) return {"OverSubscribe", "NO"};
  return {"Exclusive", "NODE"};
}

bool gives_whole_nodes(const Strings& partition) {
  // The second is how it is shown from 26.05 on.
  return value_in(partition, "OverSubscribe") == "EXCLUSIVE" ||
         has({"NODE", "TOPO"}, value_in(partition, "Exclusive").value_or(""));
}

std::optional<EpilogTimeout> epilog_timeout(const SlurmSettings& settings) {
  constexpr int64_t unset = 0xfffe;
  // Older releases have only the second, which is the default of the first.
  for (const char* key : {"EpilogTimeout", "PrologEpilogTimeout"}) {
    const auto seconds = to_integer(settings.get(key));
    if (!seconds) continue;
    if (*seconds <= 0 || *seconds >= unset) break;
    return EpilogTimeout{key, Seconds(*seconds)};
  }
  return std::nullopt;
}

bool skips_spank_epilog(const SlurmSettings& settings) {
  return settings.lists("PrologFlags", "RunInJob");
}

JobContainer job_container(const SlurmSettings& settings) {
  // The key and its plugins were renamed: job_container/tmpfs is now namespace/tmpfs.
  for (const char* key : {"NamespaceType", "JobContainerType"}) {
    if (settings.lists(key, "tmpfs")) return JobContainer::tmpfs;
    if (settings.lists(key, "linux")) return JobContainer::linux_namespace;
  }
  return JobContainer::none;
}

}  // namespace stagehand
