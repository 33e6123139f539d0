#include "stage/results/installs.hpp"

#include <sys/xattr.h>

#include "copy/contents.hpp"
#include "stage/results/arrivals.hpp"
#include "stage/results/removals.hpp"
#include "sync/name_lock.hpp"

namespace stagehand {

namespace {

// Python writes these when it can, and never minds when it cannot.
constexpr std::string_view kBytecode = "__pycache__";

// Facts name each file by its path in the environment.
class Installer {
 public:
  Installer(const Job& job, const DeliveryRule& rule, Books& books, Delivery& delivery,
            size_t index)
      : job_(job),
        rule_(rule),
        books_(books),
        delivery_(delivery),
        prefix_(job.context().layout.environments[index]),
        upper_(join_path(job.workspace.overlay_path(index), "upper")),
        lower_(join_path(job.workspace.overlay_path(index), "lower")),
        destination_(rule.elsewhere.empty()
                         ? prefix_
                         : join_path(rule.elsewhere, text("environment-{}", base_name(prefix_)))) {}

  void run() {
    Listing installed = list(false);
    delivery_.problems.add(installed.problems);
    remove(in_the_way_);
    const CopyReport report = send(std::move(installed));
    delivery_.returned += report.copied;
    delivery_.problems.add(report.problems);
    if (report.copied.files > 0) add_once(delivery_.places, destination_);
    if (delivery_.problems.count > 0 || !rule_.elsewhere.empty()) return;
    remove(hidden_);
    withdraw();
    send(list(true));
  }

 private:
  [[nodiscard]] std::string name_of(const std::string& path) const {
    return std::string(path_below(upper_, path).value_or(""));
  }

  [[nodiscard]] std::string_view goal(const std::string& path) const {
    return rule_.elsewhere.empty() ? std::string_view(path) : "";
  }

  Listing list(bool wants_bytecode) {
    const auto choose = [&](const Found& found) {
      const std::string name = name_of(found.source);
      if (name.empty()) return Choice::look_inside;
      const std::string path = join_path(prefix_, name);
      const auto before = info_of(join_path(lower_, name), Links::keep);
      const bool is_whiteout = S_ISCHR(found.info.mode);
      if (before && !wants_bytecode) {
        if (is_whiteout || lgetxattr(found.source.c_str(), "user.overlay.opaque", nullptr, 0) > 0)
          hidden_.push_back(name);
        if (!is_whiteout && before->is_directory() != found.info.is_directory())
          in_the_way_.push_back(name);
      }
      if (is_whiteout) return Choice::leave;
      const bool is_wanted = holds(name, kBytecode) == wants_bytecode;
      if (!found.info.is_directory())
        return is_wanted && !arrivals_.has_file(path, found.info, path) ? Choice::take
                                                                        : Choice::leave;
      // Someone may have removed the package meanwhile.
      if (wants_bytecode && base_name(name) == kBytecode &&
          !is_directory(std::string(parent_path(path))))
        return Choice::leave;
      const bool is_there =
          (before && before->is_directory()) || arrivals_.has_directory(path, path);
      return is_wanted && !is_there ? Choice::take : Choice::look_inside;
    };
    return list_routes({{upper_, destination_}}, choose, 1, Access::force);
  }

  Result<std::string> settle(const Arrival& arrival) {
    const std::string name = name_of(arrival.folder.source_of(arrival.entry));
    const std::string path = arrival.directory.path_of(arrival.name);
    const NameLock lock(arrival.directory, arrival.name, job_.workspace.token());
    const auto there = TRY(if_present(arrival.directory.fresh_info(arrival.name)));
    const auto before = info_of(join_path(lower_, name), Links::keep);
    const bool was_seen =
        !there || books_.manifest.knows(fact::wrote(path, path, *there)) ||
        (before && before->size == there->size && before->modified == there->modified);
    if (!was_seen && (holds(name, kBytecode) || same_contents(arrival.holder, arrival.temporary,
                                                              arrival.directory, arrival.name)))
      return "";
    std::string landing = was_seen ? arrival.name : arrival.name + job_.context().suffix();
    TRY(arrival.holder.rename(arrival.temporary, arrival.directory, landing));
    return landing;
  }

  void enter(const std::string& path, const std::string& landed, FileInfo there) {
    there.changed = 0;
    if (rule_.elsewhere.empty())
      ledger_.add({path, landed,
                   rule_.job_is_running ? Placed::Role::provisional : Placed::Role::result, 0,
                   there});
  }

  [[nodiscard]] std::optional<FileInfo> in_upper(const std::string& path) const {
    const auto info =
        info_of(join_path(upper_, path_below(prefix_, path).value_or("")), Links::keep);
    return info && !S_ISCHR(info->mode) ? std::optional(*info) : std::nullopt;
  }

  void take_away(std::vector<Placed> gone) {
    const CopyReport report = remove_placed(job_, std::move(gone), ledger_);
    delivery_.removed += report.copied.files;
    delivery_.problems.add(report.problems);
  }

  // What a save has brought, and the job has removed since.
  void withdraw() {
    std::vector<Placed> gone;
    for (const auto& [path, placed] : ledger_.read()) {
      if (!path_below(prefix_, path) || placed.role == Placed::Role::gone) continue;
      const bool is_there = in_upper(path).has_value();
      if (!is_there && placed.role == Placed::Role::provisional) gone.push_back(placed);
      if (is_there && placed.path != path) delivery_.conflicts.push_back(path);
    }
    take_away(std::move(gone));
  }

  CopyReport send(Listing listing) {
    CopyOptions options{.threads = job_.threads({{upper_, destination_}}),
                        .source_root = upper_,
                        .access = Access::force,
                        .frugal = true};
    options.rights = [this](const Folder&) { return Rights{job_.context().umask}; };
    options.on_clash = std::bind_front(&Installer::settle, this);
    options.on_copied = [this](const Copied& copied) {
      const std::string path = join_path(prefix_, name_of(copied.folder.source_of(copied.entry)));
      const std::string landed = join_path(copied.folder.destination, copied.name);
      books_.manifest.add(fact::delivered(path, copied.entry.info, goal(path)));
      books_.manifest.add(fact::wrote(landed, landed, copied.written));
      if (!copied.name.empty()) enter(path, landed, copied.written);
    };
    options.on_directory = [this](const Folder* folder, const std::string& /*path*/) {
      const std::string path = join_path(prefix_, folder == nullptr ? "" : name_of(folder->source));
      books_.manifest.add(fact::delivered_directory(path, goal(path)));
      if (folder != nullptr && folder->info) enter(path, path, *folder->info);
    };
    return transfer(job_, Direction::out, std::move(listing), options);
  }

  // All that the lower layer has at or below these names, and that the job no longer sees.
  void remove(const Strings& names) {
    if (names.empty() || !rule_.elsewhere.empty()) return;
    const Placements done = ledger_.read();
    std::map<std::string, Placed> gone;
    const auto look = [&](const Found& found) {
      const auto now = in_upper(found.destination);
      FileInfo there = found.info;
      there.changed = 0;
      if ((!now || now->is_directory() != there.is_directory()) &&
          !done.contains(found.destination))
        gone[found.destination] = {found.destination, found.destination, Placed::Role::provisional,
                                   0, there};
      return there.is_directory() ? Choice::look_inside : Choice::leave;
    };
    for (const auto& name : names)
      list_routes({{join_path(lower_, name), join_path(prefix_, name)}}, look, 1);
    std::vector<Placed> all;
    all.reserve(gone.size());
    for (auto& [path, placed] : gone) all.push_back(std::move(placed));
    take_away(std::move(all));
  }

  const Job& job_;
  const DeliveryRule& rule_;
  Books& books_;
  Delivery& delivery_;
  std::string prefix_;
  std::string upper_;
  std::string lower_;
  std::string destination_;
  Arrivals arrivals_{job_.context(), books_.manifest, rule_.verify};
  Strings hidden_;      // by a whiteout, or by a directory that was made anew
  Strings in_the_way_;  // of something of another kind
  Ledger ledger_{job_.workspace, "installed"};  // by the same paths
};

}  // namespace

void return_installs(const Job& job, const DeliveryRule& rule, Books& books, Delivery& delivery) {
  for (size_t index = 0; index < job.context().layout.environments.size(); ++index)
    Installer(job, rule, books, delivery, index).run();
}

}  // namespace stagehand
