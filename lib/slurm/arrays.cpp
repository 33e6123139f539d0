#include "slurm/arrays.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "slurm/slurm_command.hpp"
#include "slurm/slurm_files.hpp"

namespace stagehand {
namespace {

// squeue's name for each, and the Lua policy's.
constexpr std::array<std::pair<const char*, const char*>, 7> kRequest{{
    {"UserName", "user_name"},
    {"Partition", "partition"},
    {"QOS", "qos"},
    {"tres-per-node", "tres_per_node"},
    {"tres-per-job", "tres_per_job"},
    {"tres-per-task", "tres_per_task"},
    {"tres-per-socket", "tres_per_socket"},
}};

// "3-9:2,12" has 5.
int64_t count_tasks(std::string_view indices) {
  int64_t tasks = 0;
  for (const auto& range : split(indices, ",")) {
    const Strings numbers = split(range, "-:");
    const auto number = [&](size_t i, int64_t otherwise) {
      return i < numbers.size() ? to_integer(numbers[i]).value_or(otherwise) : otherwise;
    };
    tasks += (number(1, number(0, 0)) - number(0, 0)) / std::max<int64_t>(number(2, 1), 1) + 1;
  }
  return tasks;
}

}  // namespace

Result<std::vector<QueuedArray>> ask_arrays() {
  const auto [exclusive, whole_nodes] =
      ask_release().value_or(Release::built_for()).exclusive_column();
  Strings columns{"ArrayJobID", "ArrayTaskID", "JobID", "StateCompact", "UserID", exclusive};
  for (const auto& column : kRequest) columns.emplace_back(column.first);
  columns.emplace_back("admin_comment");
  std::map<std::string, int64_t> tasks;
  std::set<std::string> waived;
  std::set<std::string> waiting;
  std::map<std::tuple<std::string, bool, decltype(QueuedArray::request)>, QueuedArray> found;
  for (auto& row : TRY(ask_queue(columns))) {
    if (row["ArrayTaskID"].empty() || row["StateCompact"] == "CG") continue;
    if (holds(row["admin_comment"], kWaiver)) waived.insert(row["ArrayJobID"]);
    const Strings indices = split(row["ArrayTaskID"], "%");
    tasks[row["ArrayJobID"]] += count_tasks(indices[0]);
    const bool waits = row["StateCompact"] == "PD";
    if (waits) waiting.insert(row["ArrayJobID"]);
    QueuedArray array{.id = row["ArrayJobID"],
                      .one_task = row["JobID"],
                      .waits = waits,
                      .user_id = to_integer(row["UserID"]).value_or(-1),
                      .throttle = indices.size() > 1 ? to_integer(indices[1]).value_or(0) : 0,
                      .exclusive = row[exclusive] == whole_nodes,
                      .request = {}};
    for (const auto& [column, name] : kRequest) array.request[name] = row[column];
    found.try_emplace({array.id, waits, array.request}, array);
  }
  std::vector<QueuedArray> arrays;
  for (auto& [key, array] : found) {
    if (waived.contains(array.id) || array.waits != waiting.contains(array.id)) continue;
    array.tasks = tasks[array.id];
    arrays.push_back(std::move(array));
  }
  return arrays;
}

Result<> confirm_array(QueuedArray& array) {
  const Strings shown = TRY(ask_slurm({"scontrol", "--oneliner", "show", "job", array.one_task}));
  if (shown.empty()) return fail("job {} has left the queue", array.one_task);
  // What follows the name is the user's own text.
  const Strings words = split(shown[0].substr(0, shown[0].find(" JobName=")), " ");
  if (array.waits)
    array.throttle = to_integer(value_in(words, "ArrayTaskThrottle").value_or("")).value_or(0);
  const Strings accounts =
      TRY(ask_slurm({"squeue", "--noheader", array.waits ? "--states=PD" : "--states=R,S,CF",
                     "--jobs=" + array.one_task, "--format=%a"}));
  if (!accounts.empty() && accounts[0] != "(null)") array.request["account"] = accounts[0];
  return {};
}

// scontrol fails for an array in which a task has finished, though it updates the others. So after
// a failure, the queue decides.
Result<> set_throttle(QueuedArray array, int64_t throttle) {
  const auto updated = ask_slurm(
      {"scontrol", "update", "JobId=" + array.id, text("ArrayTaskThrottle={}", throttle)});
  if (updated || (confirm_array(array) && array.throttle == throttle)) return {};
  return Failure(updated.error());
}

Result<> waive_job(const std::string& id) {
  const auto ask = [&] { return ask_queue({"JobID", "admin_comment"}, {"--jobs=" + id}); };
  const auto is_waived = [](const auto& row) { return holds(row.at("admin_comment"), kWaiver); };
  const auto rows = TRY(ask());
  if (rows.empty()) return fail("job {} is not in the queue", id);
  if (is_waived(rows[0])) return {};
  const auto updated = ask_slurm(
      {"scontrol", "update", "JobId=" + id,
       "AdminComment=" + std::string(trim(text("{} {}", rows[0].at("admin_comment"), kWaiver)))});
  if (updated || std::ranges::any_of(TRY(ask()), is_waived)) return {};
  return Failure(updated.error());
}

}  // namespace stagehand
