#include "job/delivery.hpp"

#include <set>

#include "job/clash.hpp"
#include "job/links.hpp"
#include "job/stage_in.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kListers = 4;  // scratch is local

// The tag of a route is a set of these.
enum Trait : uint8_t { kRenamed = 1, kReplaces = 2 };

class Deliverer {
 public:
  Deliverer(const Job& job, const Order& order)
      : job_(job),
        order_(order),
        places_(places_of(job.workspace, order.environment != nullptr ? *order.environment
                                                                      : job.context().environment)),
        manifest_(job.workspace.directory()) {}

  Delivery run() {
    const auto start = Clock::now();
    if (const auto done = deliver(); !done) delivery_.problems.add(done.error());
    delivery_.seconds = seconds_since(start);
    return std::move(delivery_);
  }

 private:
  Result<> deliver() {
    if (!order_.everything && order_.specs.empty()) return {};
    chmod(places_.scratch.c_str(), 0700);
    TRY(Dir::open(places_.scratch));
    TRY(manifest_.load());
    excludes_ = TRY(Excludes::compile(job_.context().plan.excludes, places_.environment));
    find_routes();
    Listing listing = list_routes(
        routes_, [this](const Found& found) { return choose(found); }, kListers, Access::force);
    delivery_.earlier = earlier_;
    delivery_.problems.add(listing.problems);
    best_effort(drop_repeats(listing));  // of two that want one name, the second lands beside it
    if (!listing.empty()) copy(listing);
    if (order_.count_left_behind && !order_.everything) count_left_behind();
    best_effort(manifest_.flush());  // on a full disk, a later look compares the files instead
    return {};
  }

  [[nodiscard]] std::string_view name_of(const std::string& path) const {
    return path_below(places_.scratch, path).value_or("");
  }

  void find_routes() {
    if (order_.everything) {
      routes_.push_back({places_.scratch, places_.origin});
      add_once(delivery_.places, places_.origin);
    }
    for (const auto& spec : order_.specs) {
      const int tag =
          (spec.destination.empty() ? 0 : kRenamed) | (spec.has_flag("replace") ? kReplaces : 0);
      auto routes = routes_for(spec, Direction::out, places_, tag);
      if (!routes) {
        delivery_.problems.add(within("result " + excerpt(spec.source), routes.error()).value());
        continue;
      }
      std::erase_if(*routes,
                    [&](const Route& route) { return excludes_.cover(name_of(route.source)); });
      if (routes->empty()) {
        (spec.has_flag("required") ? delivery_.missing : delivery_.unmatched)
            .push_back(spec.source);
      }
      for (auto& route : *routes) {
        delivery_.matched_anything = true;
        const bool at_home = path_below(places_.origin, normal_path(route.destination)).has_value();
        add_once(delivery_.places,
                 at_home ? places_.origin : std::string(parent_path(route.destination)));
        named_.insert(route.source);
        routes_.push_back(std::move(route));
      }
    }
  }

  [[nodiscard]] bool is_left_out(const Found& found) const {
    const std::string_view name = name_of(found.source);
    const bool temporary = name == kTmpName && job_.context().plan.starts_in_scratch();
    return (temporary && !named_.contains(found.source)) || excludes_.match(name) ||
           excludes_.match(join_path(places_.stage_dir, name));
  }

  Choice choose(const Found& found) {
    if (is_left_out(found)) return Choice::leave;
    const std::string_view name = name_of(found.source);
    // An untouched input returns only if it is sent to a place of its own.
    const bool inputs_too = (found.tag & kRenamed) != 0;
    if (found.info.is_directory()) {
      const bool known = name.empty() ||
                         (!inputs_too && manifest_.knows(fact::staged_directory(name))) ||
                         manifest_.knows(fact::delivered_directory(name, found.destination));
      return known ? Choice::look_inside : Choice::take;
    }
    if (!inputs_too && manifest_.knows(fact::staged(name, found.info))) return Choice::leave;
    if (!manifest_.knows(fact::delivered(name, found.info, found.destination))) return Choice::take;
    earlier_ = true;
    return Choice::leave;
  }

  void copy(Listing& listing) {
    ClashSettler settler(job_.workspace, manifest_);
    const Relinker relinker(routes_);
    CopyOptions options{.threads = job_.threads(routes_),
                        .access = Access::force,
                        .suffix = job_.context().suffix()};
    if (order_.job_is_running)
      options.must_be_still = [](const Folder&, const Entry&) { return false; };
    options.on_clash = [&](const Arrival& arrival) {
      return settler.settle(arrival, {.may_replace = (arrival.folder.tag & kReplaces) != 0});
    };
    options.on_copied = [this](const Copied& copied) { enter(copied); };
    options.on_directory = [this](const Folder* folder, const std::string& /*path*/) {
      if (folder == nullptr || !folder->info) return;
      manifest_.add(fact::delivered_directory(name_of(folder->source), folder->destination));
    };
    options.relink = [&](const Folder& folder, const std::string& target) {
      return relinker.outward(folder, target, places_.stage_dir, {places_.scratch, places_.origin});
    };
    const CopyReport report = transfer(job_, Direction::out, listing, options);
    delivery_.returned += report.copied;
    delivery_.problems.add(report.problems);
    delivery_.notes = settler.notes();
  }

  void enter(const Copied& copied) {
    const std::string source = copied.folder.source_of(copied.entry);
    const std::string_view name = name_of(source);
    manifest_.add(
        fact::delivered(name, copied.entry.info, copied.folder.destination_of(copied.entry)));
    if (!copied.name.empty()) {
      manifest_.add(
          fact::wrote(name, join_path(copied.folder.destination, copied.name), copied.written));
    }
    if (copied.entry.info.size >= kMebibyte) best_effort(manifest_.flush());
  }

  void count_left_behind() {
    std::mutex mutex;
    const auto count = [&](const Found& found) {
      if (named_.contains(found.source) || is_left_out(found)) return Choice::leave;
      if (found.info.is_directory()) return Choice::look_inside;
      const std::string_view name = name_of(found.source);
      if (!manifest_.knows(fact::staged(name, found.info)) &&
          !manifest_.knows(fact::delivered(name, found.info, found.destination)) &&
          (found.info.is_regular() || found.info.is_link())) {
        const std::lock_guard lock(mutex);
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
  Excludes excludes_;
  std::vector<Route> routes_;
  std::set<std::string> named_;
  std::atomic<bool> earlier_ = false;
  Delivery delivery_;
};

}  // namespace

Order final_order(const Context& context) {
  const Plan& plan = context.plan;
  Order order{.everything = plan.starts_in_scratch() && plan.results.empty() && !plan.no_results,
              .specs = plan.results,
              .count_left_behind = !plan.results.empty()};
  order.specs.insert(order.specs.end(), context.at_exit.begin(), context.at_exit.end());
  return order;
}

Delivery deliver(const Job& job, const Order& order) { return Deliverer(job, order).run(); }

}  // namespace stagehand
