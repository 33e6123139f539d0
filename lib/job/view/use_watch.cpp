#include "job/view/use_watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>

#include "copy/pool.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

// A smaller file, or a directory with fewer names, costs less to copy than to mount and watch.
constexpr uint64_t kLargePart = 2 * kMebibyte;
constexpr uint64_t kFewestNames = 3;

}  // namespace

void UseWatch::Watched::use(std::string_view name) {
  while (!name.empty() && used.emplace(name).second) name = parent_path(name);
}

Observation UseWatch::Watched::observation(bool is_complete) const {
  Observation seen{used, {}};
  for (const auto& [name, names] : parts) {
    // Python writes its bytecode beside the modules that it uses.
    if (is_complete && names >= kFewestNames && base_name(name) != "__pycache__")
      seen.copied.push_back(name);
  }
  std::ranges::stable_sort(seen.copied, std::greater(),
                           [&](const std::string& name) { return parts.at(name); });
  return seen;
}

UseWatch::UseWatch(const Workspace& workspace, const Overlays& overlays)
    : context_(workspace.context) {
  const auto& all = context_.layout.cached;
  if (std::ranges::count(all, CachedPath::Kind::environment, &CachedPath::kind) == 0) return;
  events_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  stop_ = make_pipe().value_or(Pipe{});
  if (!events_ || !stop_.read) return;
  auto overlay = overlays.mounts.begin();
  for (size_t index = 0; index < all.size(); ++index) {
    // Some kernels tell nothing of the layers below an overlay.
    const std::string merged = all[index].is_read_only || overlay == overlays.mounts.end()
                                   ? ""
                                   : text("/proc/self/fd/{}", (overlay++)->get());
    const auto version = version_under(workspace, index);
    if (all[index].kind != CachedPath::Kind::environment || !version) continue;
    environments_.push_back({all[index].path});
    watch_copy(*version, merged.empty() ? version->tree() : merged);
    watch_passthroughs(*version);
  }
  reader_ = std::jthread([this] {
    std::array<pollfd, 2> waiting{{{events_.get(), POLLIN, 0}, {stop_.read.get(), POLLIN, 0}}};
    while (waiting[1].revents == 0 && poll(waiting.data(), waiting.size(), -1) >= 0) read_events();
  });
}

bool UseWatch::add(const std::string& path, Watch watch) {
  const int number = inotify_add_watch(events_.get(), path.c_str(), IN_OPEN);
  const std::lock_guard lock(mutex_);
  return number >= 0 && watches_.emplace(number, std::move(watch)).second;
}

void UseWatch::watch_copy(const CacheVersion& version, const std::string& seen_at) {
  Watched& environment = environments_.back();
  std::map<std::string, std::set<std::string>> directories;  // with their large files
  const auto look = [&](const Found& found) {
    const std::string name = found.destination.substr(1);
    for (auto above = parent_path(name); !above.empty(); above = parent_path(above))
      ++environment.parts[std::string(above)];
    if (found.info.is_regular() && found.info.size >= kLargePart) {
      environment.parts[name] = Totals{0, found.info.size}.weight() / Totals{1, 0}.weight();
      directories[std::string(parent_path(name))].emplace(base_name(name));
    }
    // A watch on a passthrough sees only its top, so the way to the packages is always copied. An
    // install writes there too, and in bin.
    if (name == "bin" || base_name(name) == "site-packages") environment.use(name);
    if (found.info.is_directory()) directories[name];
    return found.info.is_directory() ? Choice::look_inside : Choice::leave;
  };
  list_routes({{version.tree(), "/"}}, look, 1);
  // Beyond max_user_watches, a directory counts as used.
  for (const auto& [name, large_files] : directories) {
    if (add(join_path(seen_at, name), {environments_.size() - 1, name, false, large_files}))
      continue;
    environment.use(name);
    for (const auto& file : large_files) environment.use(join_path(name, file));
  }
}

// Each watch costs a round trip.
void UseWatch::watch_passthroughs(const CacheVersion& version) {
  const std::string& prefix = environments_.back().prefix;
  Pool pool(32);
  for (const auto& name : version.summary().unused) {
    pool.submit([&, name] {
      const Watch watch{environments_.size() - 1, tidy_path(name), true};
      add(join_path(prefix, name), watch);
      // To import a package of one module, Python opens only its bytecode.
      if (name.ends_with('/') && !holds_any(base_name(watch.part), {".", "-"}))
        add(join_path(prefix, name + "__pycache__"), watch);
    });
  }
  pool.finish();
}

void UseWatch::read_events() {
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (ssize_t count = 0; (count = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (size_t at = 0; std::cmp_less(at, count);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&buffer[at]);
      at += sizeof *event + event->len;
      has_overflowed_ = has_overflowed_ || (event->mask & IN_Q_OVERFLOW) != 0;
      const auto found = watches_.find(event->wd);
      if (found == watches_.end() || (event->mask & IN_OPEN) == 0) continue;
      Watch& watch = found->second;
      // Another job's check lists the directories of the copy.
      if (!watch.is_passthrough && (event->mask & IN_ISDIR) != 0) continue;
      const bool is_large = event->len > 0 && watch.large_files.erase(event->name) > 0;
      environments_[watch.environment].use(is_large ? join_path(watch.part, event->name)
                                                    : watch.part);
      if (watch.large_files.empty()) inotify_rm_watch(events_.get(), event->wd);
    }
  }
}

UseWatch::~UseWatch() {
  if (!reader_.joinable()) return;
  best_effort(write_all(stop_.write.get(), "\n", "a pipe"));
  reader_.join();
  read_events();
  // The home's file server may hang.
  best_effort(run_forked(
      [&]() -> Result<std::string> {
        for (const auto& one : environments_)
          TRY(note_observation(context_, one.prefix, one.observation(!has_overflowed_)));
        return "";
      },
      5s));
}

}  // namespace stagehand
