#include "stage/nodes/exchange.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "stage/nodes/parcel.hpp"
#include "sys/messages.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

namespace {

constexpr const char* kSupersededName = "superseded";  // in work/
constexpr size_t kMostNamesInOrigin = 200'000;

void each_link(
    const std::string& top, size_t most,
    const std::function<void(const std::string& link, const std::string& target)>& visit) {
  std::atomic<size_t> seen = 0;
  for (const auto& [name, info] : list_tree(top, [&](const std::string& /*name*/) {
                                    return ++seen > most;
                                  }).value_or(Tree{})) {
    if (info.is_link()) visit(join_path(top, name), read_link(join_path(top, name)).value_or(""));
  }
}

}  // namespace

Result<> open_exchange(const Context& context) {
  if (mkdir(context.exchange().c_str(), 0700) != 0 && errno != EEXIST)
    return cannot("create", context.exchange());
  return {};
}

void note_superseded(const Workspace& workspace, const std::string& file) {
  const auto list =
      workspace.directory().open_file(kSupersededName, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (list) best_effort(write_all(list->get(), percent_encode(file) + "\n", kSupersededName));
}

void close_exchange(const Workspace& workspace) {
  const Context& context = workspace.context;
  const std::string exchange = context.exchange();
  const auto origin = context.nodes && !context.is_peer() && is_directory(exchange)
                          ? Dir::open(context.origin)
                          : fail("none");
  const auto tree = origin ? list_tree(exchange, [](const std::string& /*name*/) { return false; })
                           : fail("none");
  if (!tree) return;
  std::set<std::string> files;
  for (const auto& [name, info] : *tree) {
    const bool is_parcel = name.ends_with(".parcel") && std::ranges::count(name, '/') < 2;
    if (info.is_regular() && !is_parcel) files.insert(join_path(exchange, name));
  }
  std::set<std::string> lost = files;
  for (const auto& line :
       split(workspace.directory().read(kSupersededName, 1ULL << 32U).value_or(""), "\n"))
    lost.erase(percent_decode(line).value_or(""));
  if (!files.empty()) {
    each_link(workspace.scratch(), SIZE_MAX,
              [&](const std::string& /*link*/, const std::string& target) {
                if (!context.handles_links.value_or(false)) lost.erase(target);
              });
    std::set<std::string> still_linked;
    each_link(
        context.origin, kMostNamesInOrigin,
        [&](const std::string& path, const std::string& target) {
          if (!files.contains(target)) return;
          const std::string aside =
              text("{}/{}{}", parent_path(path), kTemporaryPrefix, workspace.token());
          if (link(target.c_str(), aside.c_str()) != 0 || rename(aside.c_str(), path.c_str()) != 0)
            still_linked.insert(target);
          lost.erase(target);
        });
    lost.merge(still_linked);
  }
  if (lost.empty()) return best_effort(remove_tree(*origin, std::string(base_name(exchange))));
  for (const auto& file : files) {
    if (!lost.contains(file)) unlink(file.c_str());
  }
  say(
      text("{} of the other nodes {} kept in {}, since the script may have moved or stored the "
           "links in place of the files; delete that directory if you do not need them",
           count_of(lost.size(), "large file"), lost.size() == 1 ? "is" : "are", exchange));
}

}  // namespace stagehand
