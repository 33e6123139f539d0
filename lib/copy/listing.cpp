#include "copy/listing.hpp"

#include <unistd.h>

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "copy/pool.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr size_t kProblemsKept = 5;

class Lister {
 public:
  Lister(const Chooser& choose, int threads, Access access)
      : choose_(choose), access_(access), pool_(threads) {}

  Listing run(const std::vector<Route>& routes) {
    // Files that a pattern matched in one directory share a folder.
    std::map<std::tuple<std::string, std::string, std::string, int>, Folder> named;
    for (const auto& route : routes) {
      const auto [source, info] = resolve(route);
      if (!info) {
        note(info.error());
        continue;
      }
      const std::string_view name = base_name(route.destination);
      Folder folder{.source = std::string(parent_path(source)),
                    .destination = std::string(parent_path(route.destination)),
                    .new_name = std::string(name == base_name(source) ? "" : name),
                    .tag = route.tag};
      const std::tuple key{folder.new_name.empty() ? folder.source : source, folder.destination,
                           folder.new_name, route.tag};
      Folder& shared = named.try_emplace(key, std::move(folder)).first->second;
      consider(shared, {route.source, route.destination, *info, route.tag}, source);
    }
    for (auto& [key, folder] : named) keep(std::move(folder));
    pool_.finish();
    return std::move(listing_);
  }

 private:
  static std::pair<std::string, Result<FileInfo>> resolve(const Route& route) {
    if (route.known) return {route.source, *route.known};
    auto info = info_of(route.source, Links::keep);
    if (!info || !info->is_link() || route.links == Links::keep) return {route.source, info};
    const auto target = real_path(route.source);
    if (!target)
      return {route.source, cannot("follow the link", route.source, target.error().code)};
    auto followed = info_of(*target);
    return {followed && followed->is_directory() ? route.source : *target, followed};
  }

  void consider(Folder& folder, const Found& found, const std::string& source) {
    const Choice choice = choose_ ? choose_(found) : Choice::take;
    if (choice == Choice::leave) return;
    if (found.info.is_directory()) {
      Folder inner{.source = source, .destination = found.destination, .tag = found.tag};
      if (choice == Choice::take) inner.info = found.info;
      pool_.submit([this, inner, info = found.info]() mutable {
        if (const auto read = read_folder(inner, info); !read) note(read.error());
        keep(std::move(inner));
      });
    } else if (found.info.is_regular() || found.info.is_link()) {
      folder.entries.push_back({std::string(base_name(source)), found.info});
    } else {
      const std::lock_guard lock(mutex_);
      listing_.special.push_back(source);
    }
  }

  Result<> read_folder(Folder& folder, const FileInfo& own) {
    if (access_ == Access::force && (own.mode & 0500U) != 0500) {
      chmod(folder.source.c_str(), own.permissions() | 0500U);
    }
    const Dir directory = TRY(Dir::open(folder.source));
    for (const auto& name : TRY(directory.names())) {
      if (name.starts_with(kTemporaryPrefix)) continue;
      const auto info = directory.info(name);
      if (info) {
        const std::string source = directory.path_of(name);
        consider(folder, {source, join_path(folder.destination, name), *info, folder.tag}, source);
      } else if (info.error().code != ENOENT) {
        note(info.error());
      }
    }
    folder.entries.shrink_to_fit();
    return {};
  }

  void keep(Folder folder) {
    if (!folder.info && folder.entries.empty()) return;
    const std::lock_guard lock(mutex_);
    listing_.folders.push_back(std::move(folder));
  }

  void note(const Error& error) {
    const std::lock_guard lock(mutex_);
    listing_.problems.add(error);
  }

  const Chooser& choose_;
  Access access_;
  std::mutex mutex_;
  Listing listing_;
  Pool pool_;
};

}  // namespace

std::string Folder::source_of(const Entry& entry) const { return join_path(source, entry.name); }

std::string Folder::destination_of(const Entry& entry) const {
  return join_path(destination, name_for(entry));
}

std::string describe(const Totals& totals) {
  return text("{} ({})", count_of(totals.files, "file"), format_size(totals.bytes));
}

void Problems::add(const Error& error) {
  ++count;
  if (first.size() < kProblemsKept) first.push_back(error);
}

void Problems::add(const Problems& more) {
  for (const auto& error : more.first) add(error);
  count += more.count - more.first.size();
}

Result<> Problems::result() const {
  if (count == 0) return {};
  Error error = first.front();
  if (count > 1) error.message += text(" (and {} more)", count - 1);
  return Failure(error);
}

Totals Listing::totals() const {
  Totals sum;
  for (const auto& folder : folders) {
    for (const auto& entry : folder.entries) sum.add(entry.info);
  }
  return sum;
}

Listing list_routes(const std::vector<Route>& routes, const Chooser& choose, int threads,
                    Access access) {
  return Lister(choose, threads, access).run(routes);
}

Result<> drop_repeats(Listing& listing) {
  std::unordered_map<std::string_view, std::vector<Folder*>> by_destination;
  for (auto& folder : listing.folders) by_destination[folder.destination].push_back(&folder);
  Result<> outcome;
  for (const auto& [destination, folders] : by_destination) {
    if (folders.size() == 1 && folders[0]->info) continue;
    std::unordered_map<std::string, std::pair<const Folder*, Entry>> taken;
    for (Folder* folder : folders) {
      std::erase_if(folder->entries, [&](const Entry& entry) {
        const auto [place, added] = taken.try_emplace(folder->name_for(entry), folder, entry);
        const auto& [first_folder, first] = place->second;
        if (added) return false;
        if (first.info.same_file(entry.info)) return true;
        // A pattern follows a link that a tree around it lists as a link.
        if (first.info.is_link() != entry.info.is_link() &&
            real_path(first_folder->source_of(first)).value_or("a") ==
                real_path(folder->source_of(entry)).value_or("b")) {
          return true;
        }
        outcome = fail("{} and {} would both be copied to {}", first_folder->source_of(first),
                       folder->source_of(entry), folder->destination_of(entry));
        return false;
      });
    }
  }
  return outcome;
}

}  // namespace stagehand
