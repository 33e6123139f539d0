#include "copy/listing.hpp"

#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "copy/pool.hpp"
#include "sys/path.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr size_t kProblemsKept = 5;
constexpr ptrdiff_t kShare = 128;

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
      std::string actual = source;
      consider(shared, {route.source, route.destination, *info, route.tag, actual});
    }
    for (auto& [key, folder] : named) keep(std::move(folder));
    pool_.finish();
    return std::move(listing_);
  }

 private:
  [[nodiscard]] Result<FileInfo> examine(const std::string& path, Links links) const {
    return access_ >= Access::fresh ? fresh_info_of(path, links) : info_of(path, links);
  }

  [[nodiscard]] std::pair<std::string, Result<FileInfo>> resolve(const Route& route) const {
    if (route.known) return {route.source, *route.known};
    auto info = examine(route.source, Links::keep);
    if (!info || !info->is_link() || route.links == Links::keep) return {route.source, info};
    const auto target = real_path(route.source);
    if (!target)
      return {route.source, cannot("follow the link", route.source, target.error().code)};
    auto followed = examine(*target, Links::follow);
    return {followed && followed->is_directory() ? route.source : *target, followed};
  }

  void consider(Folder& folder, const Found& found, bool was_followed = false) {
    const Choice choice = choose_ ? choose_(found) : Choice::take;
    if (choice == Choice::leave) return;
    if (choice == Choice::follow) return follow(found);
    if (found.info.is_directory()) {
      Folder inner{.source = found.actual,
                   .destination = found.destination,
                   .tag = found.tag,
                   .alias = was_followed || !folder.alias.empty() ? found.source : ""};
      if (choice != Choice::look_inside) inner.info = found.info;
      pool_.submit([this, inner, info = found.info]() mutable {
        if (const auto read = read_folder(inner, info); !read) note(read.error());
        keep(std::move(inner));
      });
    } else if (found.info.is_regular() || found.info.is_link()) {
      folder.entries.push_back({std::string(base_name(found.actual)), found.info});
    } else {
      const std::lock_guard lock(mutex_);
      listing_.special.push_back(found.actual);
    }
  }

  void follow(const Found& link) {
    const auto info = info_of(link.actual);
    if (!info) return note(info.error());
    Folder alone{.source = std::string(parent_path(link.actual)),
                 .destination = std::string(parent_path(link.destination)),
                 .new_name = std::string(base_name(link.destination)),
                 .tag = link.tag,
                 .alias = link.source,
                 .alias_is_file = true};
    consider(alone, {link.source, link.destination, *info, link.tag, link.actual}, true);
    keep(std::move(alone));
  }

  Result<> read_folder(Folder& folder, const FileInfo& own) {
    if (access_ == Access::force && (own.mode & 0500U) != 0500) {
      chmod(folder.source.c_str(), own.permissions() | 0500U);
    }
    const auto directory = std::make_shared<const Dir>(TRY(Dir::open(folder.source)));
    Strings names = TRY(directory->names());
    if (access_ != Access::force) std::erase_if(names, is_our_temporary);
    // Each costs a round trip then, so many threads share a large directory.
    for (; access_ == Access::fresh && std::ssize(names) > kShare;
         names.resize(names.size() - kShare)) {
      pool_.submit([this, directory, share = Strings(names.end() - kShare, names.end()),
                    part = Folder{.source = folder.source,
                                  .destination = folder.destination,
                                  .tag = folder.tag}]() mutable {
        read_names(part, *directory, share);
        keep(std::move(part));
      });
    }
    read_names(folder, *directory, names);
    return {};
  }

  void read_names(Folder& folder, const Dir& directory, const Strings& names) {
    for (const auto& name : names) {
      auto info = access_ == Access::fresh ? directory.fresh_info(name) : directory.info(name);
      if (access_ == Access::fresh_names && info && info->is_directory())
        info = directory.fresh_info(name);
      if (info) {
        std::string actual = directory.path_of(name);
        consider(folder, {join_path(folder.known_directory(), name),
                          join_path(folder.destination, name), *info, folder.tag, actual});
      } else if (info.error().code != ENOENT) {
        note(info.error());
      }
    }
    folder.entries.shrink_to_fit();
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

std::string Folder::known_path(const Entry& entry) const {
  return alias_is_file ? alias : join_path(known_directory(), entry.name);
}

std::string Folder::known_directory() const {
  if (alias.empty()) return source;
  return alias_is_file ? std::string(parent_path(alias)) : alias;
}

bool is_our_temporary(std::string_view name) {
  return name.starts_with(kTemporaryPrefix) && name.size() >= kTemporaryPrefix.size() + 8 &&
         name.find_first_not_of("0123456789abcdef", name.size() - 8) == std::string_view::npos;
}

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

void Listing::add(Listing more) { std::ranges::move(more.folders, std::back_inserter(folders)); }

void Listing::for_each(const std::function<void(const Folder&, const Entry&)>& visit) const {
  for (const auto& folder : folders) {
    for (const auto& entry : folder.entries) visit(folder, entry);
  }
}

Listing take_entries(Listing& listing,
                     const std::function<bool(const Folder&, const Entry&)>& is_wanted) {
  Listing taken;
  for (auto& folder : listing.folders) {
    std::vector<Entry> wanted;
    std::erase_if(folder.entries, [&](const Entry& entry) {
      return is_wanted(folder, entry) && (wanted.push_back(entry), true);
    });
    if (wanted.empty()) continue;
    std::vector<Entry> others = std::exchange(folder.entries, std::move(wanted));
    taken.folders.push_back(folder);
    taken.folders.back().info.reset();
    folder.entries = std::move(others);
  }
  std::erase_if(listing.folders,
                [](const Folder& folder) { return !folder.info && folder.entries.empty(); });
  return taken;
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
