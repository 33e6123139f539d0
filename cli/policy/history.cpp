#include "cli/policy/history.hpp"

#include <algorithm>

#include "slurm/accounting.hpp"
#include "slurm/arrays.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {

namespace {

enum Column : uint8_t {
  kId,
  kUser,
  kUid,
  kAccount,
  kQos,
  kPartition,
  kTres,
  kMinutes,
  kStart,
  kEnd,
  kComment,
  kSubmitLine,
  kColumns
};

constexpr const char* kFormat =
    "--format=JobID,User,UID,Account,QOS,Partition,ReqTRES,TimelimitRaw,Start,End,AdminComment,"
    "SubmitLine";

struct PastArray {
  Strings row;
  int64_t tasks = 0;
  std::vector<std::pair<int64_t, int>> changes;  // when a task started or ended

  [[nodiscard]] std::string as_option() {
    std::ranges::sort(changes);
    int64_t running = 0;
    int64_t most = 1;
    for (const auto& [when, change] : changes) most = std::max(most, running += change);
    return text("1-{}%{}", std::max(tasks, most), most);
  }
};

PastJob as_job(const Strings& row, std::string_view array) {
  const auto amount = [&](const char* name, int64_t least) {
    return std::max(tres_amount(row[kTres], name).value_or(0), least);
  };
  const std::string_view program =
      base_name(std::string_view(row[kSubmitLine]).substr(0, row[kSubmitLine].find(' ')));
  return text("{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}{}", row[kUser], row[kUid], row[kAccount],
              row[kQos], row[kPartition], amount("node", 1), amount("cpu", 1), amount("mem", 1),
              amount("gres/gpu", 0), row[kMinutes] == "UNLIMITED" ? "0" : row[kMinutes], array,
              program == "srun" || program == "salloc" ? "i" : "",
              holds(row[kComment], kStagingMark) ? "s" : "");
}

}  // namespace

Result<std::map<PastJob, int64_t>> past_jobs(Seconds since) {
  Environment environment = Environment::of_process();
  environment.set("SLURM_TIME_FORMAT", "%s");
  const std::string lines = TRY(
      output_of({.arguments = {slurm_program("sacct"), "--allusers", "--allocations", "--noheader",
                               "--parsable2", "--noconvert",
                               text("--starttime=now-{}", since.count()), "--endtime=now", kFormat},
                 .environment = environment,
                 .limit = 30min}));
  std::map<PastJob, int64_t> jobs;
  std::map<std::string, PastArray> arrays;
  for (const auto& line : split(lines, "\n")) {
    const Strings row = parsable_fields(line, kColumns);
    if (row.empty() || !to_integer(row[kUid])) continue;  // the rest of a SubmitLine
    const size_t task = row[kId].find('_');
    if (task == std::string::npos) {
      ++jobs[as_job(row, "")];
      continue;
    }
    PastArray& array =
        arrays.try_emplace(row[kId].substr(0, task), PastArray{row, 0, {}}).first->second;
    ++array.tasks;
    if (const auto start = to_integer(row[kStart]); start && row[kStart] != row[kEnd])
      array.changes.insert(array.changes.end(),
                           {{*start, 1}, {to_integer(row[kEnd]).value_or(INT64_MAX), -1}});
  }
  for (auto& [id, array] : arrays) ++jobs[as_job(array.row, array.as_option())];
  return jobs;
}

}  // namespace stagehand::cli
