#include "stage/out/delivery.hpp"

#include <algorithm>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/links.hpp"
#include "stage/name_lock.hpp"
#include "stage/out/changes.hpp"
#include "stage/out/clash.hpp"
#include "stage/out/pack_results.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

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
    const auto done = order_.empty() ? Result<>{} : deliver();
    if (!done) delivery_.problems.add(done.error());
    delivery_.completed = done.has_value();
    delivery_.seconds = seconds_since(start);
    return std::move(delivery_);
  }

 private:
  Result<> deliver() {
    if (!TRY(job_.workspace.has_scratch())) return cannot("open", places_.scratch, ENOENT);
    chmod(places_.scratch.c_str(), 0700);
    TRY(Dir::open(places_.scratch));
    TRY(manifest_.load());
    checkpoints_ = TRY(Checkpoints::of(job_.workspace));
    changes_ = TRY(find_changes(job_.workspace, order_, places_, manifest_, delivery_));
    copy(std::move(changes_.writes));
    copy(std::move(changes_.in_doubt));
    for (auto& archive : changes_.archives) pack(archive);
    if (!order_.elsewhere.empty()) delivery_.places = {order_.elsewhere};
    best_effort(manifest_.flush());  // on a full disk, a later look compares the files instead
    return {};
  }

  void pack(Archive& archive) {
    ClashSettler settler(job_.workspace, manifest_);
    const std::string& name = archive.path;
    const std::string path =
        order_.elsewhere.empty() ? name : join_path(order_.elsewhere, base_name(name));
    const auto landed = [&](const std::string& where, const FileInfo& there) {
      manifest_.add(fact::wrote(name, where, there));
    };
    const CopyReport report = pack_results(job_, archive.members, path,
                                           {settler, {.may_replace = archive.may_replace}, landed});
    if (report.problems.count == 0)
      manifest_.add(fact::delivered(name, fingerprint_of(archive.members), goal(name)));
    delivery_.returned += report.copied;
    delivery_.problems.add(report.problems);
    for (auto& note : settler.notes()) delivery_.notes.push_back(std::move(note));
  }

  // What goes elsewhere is entered with no destination.
  [[nodiscard]] std::string_view goal(const std::string& destination) const {
    return order_.elsewhere.empty() ? std::string_view(destination) : "";
  }

  void copy(Listing listing) {
    if (listing.empty()) return;
    ClashSettler settler(job_.workspace, manifest_);
    const Relinker relinker(changes_.routes);
    const std::vector<Route> elsewhere{{places_.scratch, order_.elsewhere}};
    CopyOptions options{
        .threads = job_.threads(order_.elsewhere.empty() ? changes_.routes : elsewhere),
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
        transfer(job_, Direction::out, std::move(listing), options,
                 [](const Folder& folder) { return (folder.tag & kReplaces) != 0; });
    delivery_.returned += report.copied;
    const bool overtaken =
        order_.job_is_running && report.problems.count > 0 &&
        std::ranges::all_of(report.problems.first, [](const Error& e) { return e.code == EAGAIN; });
    if (overtaken) delivery_.busy = true;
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
                                     changes_.superseded
                                         ? "a later run of the job has started"
                                         : "the job may have been cut off while writing it"));
    }
    if (copied.name.empty()) NameLock::clear_own(landed, job_.workspace.token());
    if (copied.entry.info.size >= kMebibyte) best_effort(manifest_.flush());
  }

  const Job& job_;
  const Order& order_;
  Places places_;
  Manifest manifest_;
  ResumeLog resume_log_;
  Checkpoints checkpoints_;
  Changes changes_;
  std::mutex mutex_;
  Delivery delivery_;
};

}  // namespace

Delivery deliver(const Job& job, const Order& order) { return Deliverer(job, order).run(); }

}  // namespace stagehand
