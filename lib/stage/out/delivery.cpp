#include "stage/out/delivery.hpp"

#include <algorithm>

#include "stage/checkpoint/checkpoint_choice.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/links.hpp"
#include "stage/name_lock.hpp"
#include "stage/out/clash.hpp"
#include "stage/out/pack_results.hpp"
#include "stage/out/result_routes.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kListers = 4;  // scratch is local

class Deliverer {
 public:
  Deliverer(const Job& job, const Order& order)
      : job_(job),
        order_(order),
        places_(places_of(job.workspace, order.environment != nullptr ? *order.environment
                                                                      : job.context().environment)),
        manifest_(job.workspace.directory()),
        resume_log_(job.workspace) {}

  Delivery run() {
    const auto start = Clock::now();
    if (const auto done = deliver(); !done) delivery_.problems.add(done.error());
    delivery_.seconds = seconds_since(start);
    return std::move(delivery_);
  }

 private:
  Result<> deliver() {
    if (order_.empty()) return {};
    if (!job_.workspace.has_scratch()) return cannot("open", places_.scratch, ENOENT);
    chmod(places_.scratch.c_str(), 0700);
    TRY(Dir::open(places_.scratch));
    TRY(manifest_.load());
    excludes_ = TRY(Excludes::compile(job_.context().plan.excludes, places_.environment));
    checkpoints_ = TRY(Checkpoints::of(job_.workspace));
    superseded_ = !job_.context().plan.checkpoints.empty() && order_.elsewhere.empty() &&
                  is_superseded(job_.context());
    routes_ = result_routes(order_, job_.context().plan, places_, excludes_, delivery_);
    carry(routes_.copied);
    carry(std::exchange(in_doubt_, {}));
    for (const auto& [archive, routes] : routes_.archives) pack(archive, routes);
    delivery_.earlier = earlier_;
    delivery_.busy = busy_;
    if (!order_.elsewhere.empty()) delivery_.places = {order_.elsewhere};
    if (order_.count_left_behind && !order_.everything) count_left_behind();
    best_effort(manifest_.flush());  // on a full disk, a later look compares the files instead
    return {};
  }

  void carry(const std::vector<Route>& routes) {
    Listing listing = list_routes(
        routes, [this](const Found& found) { return choose(found); }, kListers, Access::force);
    delivery_.problems.add(listing.problems);
    if (!order_.elsewhere.empty()) redirect(listing);
    best_effort(drop_repeats(listing));  // of two that want one name, the second lands beside it
    if (!listing.empty()) copy(listing);
  }

  void pack(const std::string& archive, const std::vector<Route>& routes) {
    const auto choose = [this](const Found& found) {
      return is_left_out(found) ? Choice::leave : Choice::take;
    };
    Listing members = list_routes(routes, choose, 1, Access::force);
    delivery_.problems.add(members.problems);
    best_effort(drop_repeats(members));
    const FileInfo version = fingerprint_of(members);
    if (manifest_.knows(fact::delivered(archive, version, archive)) ||
        manifest_.knows(fact::delivered(archive, version, ""))) {
      earlier_ = true;
      return;
    }
    ClashSettler settler(job_.workspace, manifest_);
    const std::string path =
        order_.elsewhere.empty() ? archive : join_path(order_.elsewhere, base_name(archive));
    const CopyReport report = pack_results(job_, members, path, settler,
                                           {.may_replace = (routes[0].tag & kReplaces) != 0});
    if (report.problems.count == 0) manifest_.add(fact::delivered(archive, version, goal(archive)));
    delivery_.returned += report.copied;
    delivery_.problems.add(report.problems);
    for (auto& note : settler.notes()) delivery_.notes.push_back(std::move(note));
  }

  void redirect(Listing& listing) const {
    for (auto& folder : listing.folders) {
      folder.destination = join_path(order_.elsewhere, places_.name_of(folder.source));
      if ((folder.tag & kInDoubt) == 0) folder.new_name.clear();
    }
  }

  // Whatever has gone elsewhere is safe, and does not go to its own destination later.
  [[nodiscard]] std::string_view goal(const std::string& destination) const {
    return order_.elsewhere.empty() ? std::string_view(destination) : "";
  }

  [[nodiscard]] bool is_left_out(const Found& found) const {
    const std::string_view name = places_.name_of(found.source);
    const bool temporary = name == kTmpName && job_.context().plan.starts_in_scratch();
    return (temporary && !routes_.named.contains(found.source)) || excludes_.match(name) ||
           excludes_.match(join_path(places_.stage_dir, name));
  }

  Choice choose(const Found& found) {
    if (is_left_out(found) ||
        (found.tag == 0 && routes_.packed.contains(found.source) && order_.everything))
      return Choice::leave;
    const std::string_view name = places_.name_of(found.source);
    // An untouched input returns only if it is sent to a place of its own.
    const bool inputs_too = (found.tag & kRenamed) != 0;
    if (found.info.is_directory()) {
      const bool known = name.empty() ||
                         (!inputs_too && manifest_.knows(fact::staged_directory(name))) ||
                         manifest_.knows(fact::delivered_directory(name, found.destination)) ||
                         manifest_.knows(fact::delivered_directory(name, ""));
      return known ? Choice::look_inside : Choice::take;
    }
    if (!inputs_too && manifest_.knows(fact::staged(name, found.info))) return Choice::leave;
    if (manifest_.knows(fact::delivered(name, found.info, found.destination)) ||
        manifest_.knows(fact::delivered(name, found.info, ""))) {
      earlier_ = true;
      return Choice::leave;
    }
    const bool is_checkpoint = found.info.is_regular() && checkpoints_.cover(name);
    return is_checkpoint && (found.tag & kInDoubt) == 0 ? choose_checkpoint(found, name)
                                                        : Choice::take;
  }

  Choice choose_checkpoint(const Found& found, std::string_view name) {
    const Saving saving = saving_of(found, name, order_, job_.context(), manifest_);
    if (saving == Saving::later) {
      busy_ = true;
      return Choice::leave;
    }
    if (saving == Saving::now && !superseded_) return Choice::take;
    const std::lock_guard lock(mutex_);
    in_doubt_.push_back({found.source, found.destination + job_.context().suffix(), Links::keep,
                         found.tag | kInDoubt});
    return Choice::leave;
  }

  void copy(Listing& listing) {
    ClashSettler settler(job_.workspace, manifest_);
    const Relinker relinker(routes_.copied);
    const std::vector<Route> elsewhere{{places_.scratch, order_.elsewhere}};
    CopyOptions options{
        .threads = job_.threads(order_.elsewhere.empty() ? routes_.copied : elsewhere),
        .source_root = places_.scratch,
        .access = Access::force,
        .suffix = job_.context().suffix()};
    if (order_.job_is_running) {
      options.must_be_still = [this](const Folder& folder, const Entry& entry) {
        return checkpoints_.cover(places_.name_of(folder.source_of(entry)));
      };
    }
    options.on_clash = [&](const Arrival& arrival) {
      return settler.settle(arrival, {.may_replace = (arrival.folder.tag & kReplaces) != 0});
    };
    options.on_copied = [&](const Copied& copied) {
      settler.note_written(copied);
      enter(copied);
    };
    options.on_directory = [this](const Folder* folder, const std::string& /*path*/) {
      if (folder == nullptr || !folder->info) return;
      manifest_.add(
          fact::delivered_directory(places_.name_of(folder->source), goal(folder->destination)));
    };
    options.relink = [&](const Folder& folder, const std::string& target) {
      if (!order_.elsewhere.empty()) {
        return Relinker({}).outward(folder, target, places_.stage_dir, elsewhere[0]);
      }
      return relinker.outward(folder, target, places_.stage_dir, {places_.scratch, places_.origin});
    };
    const CopyReport report =
        transfer(job_, Direction::out, listing, options,
                 [](const Folder& folder) { return (folder.tag & kReplaces) != 0; });
    delivery_.returned += report.copied;
    const bool overtaken =
        order_.job_is_running && report.problems.count > 0 &&
        std::ranges::all_of(report.problems.first, [](const Error& e) { return e.code == EAGAIN; });
    if (overtaken) busy_ = true;
    if (!overtaken) delivery_.problems.add(report.problems);
    for (auto& note : settler.notes()) delivery_.notes.push_back(std::move(note));
  }

  void enter(const Copied& copied) {
    const std::string source = copied.folder.source_of(copied.entry);
    const std::string_view name = places_.name_of(source);
    manifest_.add(
        fact::delivered(name, copied.entry.info, goal(copied.folder.destination_of(copied.entry))));
    const std::string landed = copied.name.empty()
                                   ? copied.folder.destination_of(copied.entry)
                                   : join_path(copied.folder.destination, copied.name);
    if ((copied.folder.tag & kInDoubt) == 0) {
      resume_log_.add(name, landed);
    } else {
      const std::lock_guard lock(mutex_);
      delivery_.notes.push_back(text("the checkpoint {} is saved as {}, since {}", name, landed,
                                     superseded_
                                         ? "a later run of the job has started"
                                         : "the job may have been cut off while writing it"));
    }
    if (copied.name.empty()) NameLock::clear_own(landed, job_.workspace.token());
    if (copied.entry.info.size >= kMebibyte) best_effort(manifest_.flush());
  }

  void count_left_behind() {
    const auto count = [&](const Found& found) {
      if (routes_.named.contains(found.source) || is_left_out(found)) return Choice::leave;
      if (found.info.is_directory()) return Choice::look_inside;
      const std::string_view name = places_.name_of(found.source);
      if (!manifest_.knows(fact::staged(name, found.info)) &&
          !manifest_.knows(fact::delivered(name, found.info, found.destination)) &&
          (found.info.is_regular() || found.info.is_link())) {
        const std::lock_guard lock(mutex_);
        delivery_.left_behind.add(found.info);
      }
      return Choice::leave;
    };
    list_routes({{places_.scratch, places_.origin}}, count, kListers, Access::force);
  }

  const Job& job_;
  const Order& order_;
  Places places_;
  Manifest manifest_;
  ResumeLog resume_log_;
  Excludes excludes_;
  Checkpoints checkpoints_;
  bool superseded_ = false;
  std::mutex mutex_;
  std::vector<Route> in_doubt_;
  std::atomic<bool> busy_ = false;
  ResultRoutes routes_;
  std::atomic<bool> earlier_ = false;
  Delivery delivery_;
};

}  // namespace

Order final_order(const Context& context) {
  const Plan& plan = context.plan;
  Order order{.everything = plan.starts_in_scratch() && plan.results.empty() && !plan.no_results,
              .specs = plan.results,
              .checkpoints = !plan.checkpoints.empty(),
              .count_left_behind = !plan.results.empty()};
  order.specs.insert(order.specs.end(), context.at_exit.begin(), context.at_exit.end());
  return order;
}

Delivery deliver(const Job& job, const Order& order) { return Deliverer(job, order).run(); }

}  // namespace stagehand
