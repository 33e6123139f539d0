#include "stage/out/delivery.hpp"

#include <algorithm>

#include "copy/pool.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/checkpoint/resume.hpp"
#include "stage/links.hpp"
#include "stage/name_lock.hpp"
#include "stage/out/append.hpp"
#include "stage/out/changes.hpp"
#include "stage/out/clash.hpp"
#include "stage/out/pack_results.hpp"
#include "sys/file_system.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kMostAppenders = 16;  // each may have a few megabytes in memory

class Deliverer {
 public:
  Deliverer(const Job& job, const Order& order)
      : job_(job),
        order_(order),
        places_(places_of(job.workspace, order.environment != nullptr ? *order.environment
                                                                      : job.context().environment)),
        manifest_(job.workspace.directory()),
        baselines_(job.workspace.directory()),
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
    in_memory_ = TRY(file_system_of(TRY(Dir::open(places_.scratch)))).in_memory;
    TRY(manifest_.load());
    TRY(baselines_.load());
    checkpoints_ = TRY(Checkpoints::of(job_.workspace));
    changes_ = TRY(find_changes(job_.workspace, order_, places_, manifest_, baselines_, delivery_));
    copy(std::move(changes_.writes));
    copy(append(changes_.appends));
    copy(std::move(changes_.in_doubt));
    for (auto& archive : changes_.archives) pack(archive);
    delivery_.places = order_.elsewhere.empty() ? reached_ : Strings{order_.elsewhere};
    best_effort(baselines_.flush());
    best_effort(manifest_.flush());  // on a full disk, a later look compares the files instead
    return {};
  }

  // Gives what turns out to be no append.
  Listing append(Listing& listing) {
    Listing whole;
    if (listing.empty()) return whole;
    const std::string token = job_.workspace.token();
    const CopyReport report = metered(
        job_, Direction::out, listing.totals(), listing.folders[0].destination, [&](Meter& meter) {
          CopyReport done;
          Pool pool(std::min(job_.threads(changes_.routes), kMostAppenders));
          for (auto& folder : listing.folders) {
            pool.submit([&] {
              Entry& entry = folder.entries[0];
              const std::string source = folder.source_of(entry);
              const auto appended =
                  append_new_bytes({places_.name_of(source), folder, entry, token,
                                    job_.context().umask, manifest_, baselines_, meter});
              if (appended.value_or(false)) enter(folder, entry, folder.destination_of(entry));
              const std::lock_guard lock(mutex_);
              if (!appended) return done.problems.add(appended.error());
              if (*appended) return done.copied.add(entry.info);
              baselines_.add({key_of(places_.name_of(source))});
              whole.folders.push_back(folder);
            });
          }
          pool.finish();
          return done;
        });
    delivery_.returned += report.copied;
    delivery_.problems.add(report.problems);
    best_effort(baselines_.flush(true));
    return whole;
  }

  // The closest of the places that the order names.
  void reach(const std::string& address) {
    const std::string path = shown_path(normal_path(address));
    const std::lock_guard lock(mutex_);
    std::string_view closest;
    for (const auto& place : delivery_.places) {
      if (place.size() > closest.size() && path.starts_with(place + "/")) closest = place;
    }
    add_once(reached_, std::string(closest.empty() ? parent_path(path) : closest));
  }

  void pack(Archive& archive) {
    ClashSettler settler(job_.workspace, manifest_, baselines_);
    const std::string& name = archive.path;
    const std::string path =
        order_.elsewhere.empty() ? name : join_path(order_.elsewhere, base_name(name));
    const auto landed = [&](const std::string& where, const FileInfo& there) {
      manifest_.add(fact::wrote(name, where, there));
    };
    const CopyReport report = pack_results(job_, archive.members, path,
                                           {settler, {.may_replace = archive.may_replace}, landed});
    if (report.problems.count == 0) {
      manifest_.add(fact::delivered(name, fingerprint_of(archive.members), goal(name)));
      reach(path);
    }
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
    ClashSettler settler(job_.workspace, manifest_, baselines_);
    const Relinker relinker(changes_.routes);
    const std::vector<Route> elsewhere{{places_.scratch, order_.elsewhere}};
    CopyOptions options{
        .threads = job_.threads(order_.elsewhere.empty() ? changes_.routes : elsewhere),
        .source_root = places_.scratch,
        .access = Access::force,
        .sums = order_.job_is_running,
        .frugal = true,
        .rights =
            [this](const Folder& folder) {
              return Rights{job_.context().umask,
                            order_.elsewhere.empty() && (folder.tag & kRenamed) == 0};
            },
        .suffix = job_.context().suffix()};
    if (order_.job_is_running) {
      options.must_be_still = [this](const Folder& folder, const Entry& entry) {
        return checkpoints_.cover(places_.name_of(folder.known_path(entry)));
      };
    }
    options.on_clash = [&](const Arrival& arrival) {
      return settler.settle(arrival, {.may_replace = (arrival.folder.tag & kReplaces) != 0});
    };
    options.on_copied = [&](const Copied& copied) {
      settler.note_written(copied);
      enter_copy(copied);
    };
    options.on_directory = [this](const Folder* folder, const std::string& /*path*/) {
      if (folder == nullptr || !folder->info) return;
      const std::string directory = folder->known_directory();
      manifest_.add(
          fact::delivered_directory(places_.name_of(directory), goal(folder->destination)));
      manifest_.add_directory_mode(places_.name_of(directory), folder->info->mode);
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

  void enter_copy(const Copied& copied) {
    const auto& [folder, entry, written, given_name] = copied;
    const std::string destination = folder.destination_of(entry);
    const std::string source = folder.known_path(entry);
    const std::string_view name = places_.name_of(source);
    const bool is_twin = order_.elsewhere.empty() && given_name == folder.name_for(entry);
    if (order_.job_is_running && entry.info.is_regular() && source_at(destination).is_mounted()) {
      baselines_.add({key_of(name), is_twin ? key_of(normal_path(destination)) : 0,
                      entry.info.inode, entry.info.size, entry.sum, 0,
                      in_memory_ || is_being_written(folder.source_of(entry))
                          ? Baseline::Kind::untimed
                          : Baseline::Kind::whole});
    } else if (order_.elsewhere.empty() && baselines_.latest(name)) {
      baselines_.add({key_of(name)});
    }
    if (given_name.empty()) NameLock::clear_own(destination, job_.workspace.token());
    // The store tells no checksum of ours, so a file that may change in secret is sent again.
    if (order_.job_is_running && !source_at(destination).is_mounted() && entry.info.is_regular() &&
        (in_memory_ || is_being_written(folder.source_of(entry)))) {
      return reach(destination);
    }
    enter(folder, entry,
          given_name.empty() ? destination : join_path(folder.destination, given_name));
  }

  void enter(const Folder& folder, const Entry& entry, const std::string& landed) {
    const std::string source = folder.known_path(entry);
    const std::string_view name = places_.name_of(source);
    manifest_.add(fact::delivered(name, entry.info, goal(folder.destination_of(entry))));
    reach(landed);
    if ((folder.tag & kInDoubt) == 0) {
      resume_log_.add(name, landed);
    } else {
      const std::lock_guard lock(mutex_);
      delivery_.notes.push_back(text("the checkpoint {} is saved as {}, since {}", name, landed,
                                     changes_.superseded
                                         ? "a later run of the job has started"
                                         : "the job may have been cut off while writing it"));
    }
    if (entry.info.size >= kMebibyte) best_effort(manifest_.flush());
  }

  const Job& job_;
  const Order& order_;
  Places places_;
  Manifest manifest_;
  Baselines baselines_;
  ResumeLog resume_log_;
  Strings reached_;  // of the places
  Checkpoints checkpoints_;
  Changes changes_;
  bool in_memory_ = false;  // where a write through mmap may change no time
  std::mutex mutex_;
  Delivery delivery_;
};

}  // namespace

Delivery deliver(const Job& job, const Order& order) { return Deliverer(job, order).run(); }

}  // namespace stagehand
