#include "job/receipt/slow_reads.hpp"

#include <atomic>

#include "copy/copy.hpp"
#include "job/view/view_start.hpp"
#include "plan/glob.hpp"
#include "script/python_environment.hpp"
#include "sys/file_system.hpp"
#include "sys/identity.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"

namespace stagehand {
namespace {

constexpr auto kToLookForWrites = 2s;
constexpr auto kToAdvise = 6s;

Waits sum_of(const WaitsByPath& waits) {
  Waits sum;
  for (const auto& one : waits) sum += one.second;
  return sum;
}

class Adviser {
 public:
  Adviser(const Job& job, const TaskRequest& request, const ReadTally& tally)
      : job_(job), request_(request), tally_(tally) {
    for (const auto& directory : tally.written) written_.push_back(real(directory));
  }

  std::string advise(Clock::duration elapsed) {
    WaitsByPath places =
        places_of(waits_on_servers(), [&](const std::string& path) { return fit_of(path); });
    const auto share = Milliseconds(kToLookForWrites) / std::max<int64_t>(1, std::ssize(places));
    std::erase_if(places, [&](const auto& place) { return has_changed(place.first, share); });
    if (!is_significant(sum_of(places), elapsed)) return "";
    const Hints hints = hints_of(request_.arguments, request_.environment, job_.context().origin,
                                 split(request_.environment.get(variable::kPyxis), " "));
    const Situation situation = situation_of(job_, request_, hints, 1);
    std::string lines;
    for (const auto& [path, waits] : places) {
      lines += encode_record(SlowRead{path, std::chrono::round<Seconds>(waits.time).count(),
                                      option_for(path, situation), !unfinished_.contains(path)});
    }
    return lines;
  }

 private:
  // Each directory costs a round trip, unless the node still remembers it.
  const std::string& real(const std::string& path) {
    if (const auto known = real_.find(path); known != real_.end()) return known->second;
    const std::string place =
        path.size() > 1 ? join_path(real(std::string(parent_path(path))), base_name(path)) : path;
    const bool is_plain = base_name(path) != ".." && !read_link(place);
    return real_[path] = is_plain ? place : resolved_path(place);
  }

  WaitsByPath waits_on_servers() {
    const Context& context = job_.context();
    Strings local{context.layout.is_in_place() ? context.origin : context.layout.scratch};
    for (const auto& cached : context.layout.cached) local.push_back(cached.path);
    const Strings servers = file_server_mounts();
    WaitsByPath found;
    for (const auto& [seen, waits] : tally_.waits) {
      const std::string path =
          normal_path(join_path(real(std::string(parent_path(seen))), base_name(seen)));
      const auto holds_it = [&](const std::string& top) {
        return path_below(top, path).has_value();
      };
      if (std::ranges::any_of(servers, holds_it) && std::ranges::none_of(local, holds_it))
        found[path] += waits;
    }
    return found;
  }

  [[nodiscard]] Fit fit_of(const std::string& path) const {
    const auto is_in_it = [&](const std::string& other) {
      return path_below(path, other).has_value();
    };
    const FileInfo info = info_of(path, Links::keep).value_or(FileInfo{});
    const std::string home = resolved_path(account_of(geteuid()).value_or(Account{}).home);
    if ((!info.is_directory() && !info.is_regular()) || !is_remote(path) || is_in_it(home) ||
        is_in_it(job_.context().origin) || std::ranges::any_of(written_, is_in_it))
      return Fit::too_wide;
    return is_python_environment(path) ? Fit::whole : Fit::any;
  }

  // Sampling can miss a write. In an environment, Python writes bytecode wherever it imports.
  bool has_changed(const std::string& path, Milliseconds limit) {
    const auto deadline = Clock::now() + limit;
    const bool is_environment = is_python_environment(path);
    std::atomic<bool> changed = false;
    std::atomic<uint64_t> bytes = 0;
    const auto look = [&](const Found& found) {
      const bool is_directory = found.info.is_directory();
      if (found.info.changed >= job_.context().started && !(is_environment && is_directory))
        changed = true;
      bytes += found.info.size;
      const bool is_bytecode = is_environment && base_name(found.source) == "__pycache__";
      return is_directory && !is_bytecode && !changed && Clock::now() < deadline
                 ? Choice::look_inside
                 : Choice::leave;
    };
    list_routes({{path, "/"}}, look, 16);
    if (Clock::now() >= deadline) unfinished_.insert(path);
    sizes_[path] = bytes;
    return changed;
  }

  std::string option_for(const std::string& path, const Situation& situation) {
    const Context& context = job_.context();
    const bool is_environment = is_python_environment(path);
    const CachedPath wanted{path,
                            is_environment ? CachedPath::Kind::environment : CachedPath::Kind::data,
                            is_regular_file(path)};
    const FileSystem disk = file_system_of(job_.workspace.directory()).value_or(FileSystem{});
    const bool is_allowed = check_cached(wanted, {context.origin}, {path}, situation) &&
                            sizes_[path] <= job_.config.cache_size.of(disk.capacity);
    return is_allowed ? option_with_path(is_environment ? "--stage-env" : "--stage-data", path)
                      : "";
  }

  const Job& job_;
  const TaskRequest& request_;
  const ReadTally& tally_;
  std::map<std::string, std::string> real_;
  Strings written_;
  std::map<std::string, uint64_t> sizes_;  // the least that each place holds
  std::set<std::string> unfinished_;       // too large to look through
};

}  // namespace

std::vector<SlowRead> find_slow_reads(const Job& job, const TaskRequest& request,
                                      const ReadTally& tally, Clock::duration elapsed) {
  if (!is_significant(sum_of(tally.waits), elapsed)) return {};
  const auto answer = run_forked(
      [&]() -> Result<std::string> {
        silence(STDERR_FILENO);
        return Adviser(job, request, tally).advise(elapsed);
      },
      kToAdvise);
  auto reads = decode_records<SlowRead>(answer.value_or(""));
  std::ranges::stable_sort(reads, std::greater(), &SlowRead::waited);
  return reads;
}

std::string option_with_path(std::string_view option, const std::string& path) {
  const std::string value = escape_pattern(path);
  const bool is_plain = std::ranges::all_of(value, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || holds("/._-+@=", {reinterpret_cast<char*>(&letter), 1});
  });
  // A terminal would not show such a name as it is.
  if (printable(value) != value || holds(value, "'")) return "";
  return is_plain ? text("{}={}", option, value) : text("{}='{}'", option, value);
}

}  // namespace stagehand
