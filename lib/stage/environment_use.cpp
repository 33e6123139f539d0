#include "stage/environment_use.hpp"

#include "store/view.hpp"
#include "sys/clock.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

// After this a job copies the whole environment again, and what is no longer used is forgotten.
constexpr Seconds kLifeOfHint = 30 * 24h;

struct EnvironmentUse {
  std::string prefix;
  int64_t expires = 0;  // by wall_clock()
  bool is_altered = false;
  Strings used{};
  Strings unused{};

  static void members(auto& self, auto each) {
    each("prefix", self.prefix);
    each("expires", self.expires);
    each("altered", self.is_altered);
    each("used", self.used);
    each("unused", self.unused);
  }
  bool operator==(const EnvironmentUse&) const = default;
};

Result<std::string> hint_path(const Context& context, const std::string& prefix) {
  return text("{}/.stagehand/environments/{}", TRY(home_in(context.environment)), digest(prefix));
}

EnvironmentUse read_use(const Context& context, const std::string& prefix) {
  const auto use = hint_path(context, prefix).and_then([](const std::string& path) {
    return decode_record<EnvironmentUse>(read_file(path).value_or(""), path);
  });
  if (use && use->prefix == prefix && use->expires > wall_clock() &&
      use->unused.size() <= kMostPassthroughs)
    return *use;
  return {prefix, wall_clock() + kLifeOfHint.count() * kNanosecondsASecond};
}

}  // namespace

Strings unused_parts(const Context& context, const std::string& prefix) {
  return read_use(context, prefix).unused;
}

// Of two jobs that end at once, one's observation may be lost. The next job makes it again.
Result<> note_observation(const Context& context, const std::string& prefix,
                          const Observation& seen) {
  const EnvironmentUse before = read_use(context, prefix);
  std::set<std::string> used = seen.used;
  used.insert(before.used.begin(), before.used.end());
  std::set<std::string> unused;
  EnvironmentUse after{prefix, before.expires, before.is_altered || seen.was_altered};
  for (const auto* parts : {&before.unused, &seen.copied}) {
    for (const auto& part : *parts) {
      const std::string holder(parent_path(part));
      if (!after.is_altered && !used.contains(part) && (holder.empty() || used.contains(holder)) &&
          unused.size() < kMostPassthroughs)
        unused.insert(part);
    }
  }
  after.used.assign(used.begin(), used.end());
  after.unused.assign(unused.begin(), unused.end());
  if (after == before) return {};
  const std::string path = TRY(hint_path(context, prefix));
  return replace_file(TRY(Dir::make(std::string(parent_path(path)), 0700)),
                      std::string(base_name(path)), encode_record(after), 0600, Durability::cached);
}

}  // namespace stagehand
