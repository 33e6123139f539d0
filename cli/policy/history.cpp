#include "cli/policy/history.hpp"

#include <algorithm>
#include <thread>

#include "plan/script.hpp"
#include "slurm/accounting.hpp"
#include "slurm/slurm_command.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/replace_file.hpp"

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
  kAllocated,
  kName,
  kDirectory,
  kSubmitLine,
  kColumns
};

constexpr const char* kFormat =
    "--format=JobID,User,UID,Account,QOS,Partition,ReqTRES,TimelimitRaw,Start,End,AllocTRES,"
    "JobName,"
    "WorkDir,SubmitLine";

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

// sacct joins the words with spaces, and --wrap's value may have some.
std::string typed_in(const std::string& submit_line) {
  const size_t wrap = submit_line.find(" --wrap");
  const Strings words = split(submit_line.substr(0, wrap), " ");
  if (words.empty()) return "";
  // What looks like an option after --wrap may be sbatch's, or the command's.
  const bool is_complete = wrap != std::string::npos && !holds(submit_line.substr(wrap + 1), " -");
  std::string letters = has({"srun", "salloc"}, base_name(words[0])) ? "ic"
                        : is_complete                                ? "c"
                                                                     : "";
  const CommandLine line = split_command_line(words, [](const auto& /*word*/) { return true; });
  std::string staging;
  for (const std::string_view word : line.options) {
    const std::string_view name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    const bool is_memory = name == "--mem" || name.starts_with("--mem-per");
    if (name.starts_with("--stage")) staging += " " + percent_encode(word);
    letters += word == "--exclusive"              ? "x"
               : has({"-w", "--nodelist"}, name)  ? "w"
               : has({"-t", "--time"}, name)      ? "t"
               : has({"-p", "--partition"}, name) ? "p"
               : has({"-A", "--account"}, name)   ? "a"
               : has({"-q", "--qos"}, name)       ? "q"
               : is_memory                        ? (word.ends_with("=0") ? "m0" : "m")
                                                  : "";
  }
  return letters + staging;
}

// As in "gres/gpu:a100=2", if the site counts that type.
std::string gpus_in(const std::string& tres) {
  const int64_t count = tres_amount(tres, "gres/gpu").value_or(0);
  for (const auto& item : split(tres, ",")) {
    if (const Strings parts = split(item, ":="); parts.size() == 3 && parts[0] == "gres/gpu")
      return text("{}:{}", parts[1], count > 0 ? std::to_string(count) : parts[2]);
  }
  return count > 0 ? std::to_string(count) : "";
}

PastJob as_job(const Strings& row, std::string_view array) {
  const auto amount = [&](Column column, const char* name, int64_t least) {
    return std::max(tres_amount(row[column], name).value_or(0), least);
  };
  // Only a job with whole nodes gets GPUs that it has not asked for.
  const bool got_more = amount(kAllocated, "node", 1) == amount(kTres, "node", 1) &&
                        amount(kAllocated, "gres/gpu", 0) > amount(kTres, "gres/gpu", 0);
  return text("{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}{}|{}|{}", row[kUser], row[kUid],
              percent_encode(row[kAccount]), row[kQos], row[kPartition], amount(kTres, "node", 1),
              amount(kTres, "cpu", 1), amount(kTres, "mem", 0), gpus_in(row[kTres]),
              row[kMinutes] == "UNLIMITED" ? "0" : row[kMinutes], array, got_more ? "x" : "",
              typed_in(row[kSubmitLine]), percent_encode(row[kName]),
              percent_encode(row[kDirectory]));
}

// slurmdbd may hear that a short job has ended some seconds before it hears what the job was.
void await_latest_jobs() {
  for (Seconds waited = 0s; waited < 10s; std::this_thread::sleep_for(1s), ++waited) {
    const auto eligible =
        ask_slurm({"sacct", "--allusers", "--allocations", "--noheader", "--parsable2",
                   "--state=COMPLETED,FAILED", "--format=Eligible", "--starttime=now-20",
                   text("--endtime=now-{}", waited.count())});
    if (!eligible || !has(*eligible, "Unknown")) return;
  }
}

}  // namespace

Result<std::map<PastJob, int64_t>> past_jobs(Seconds since) {
  await_latest_jobs();
  Environment environment = Environment::of_process();
  environment.set("SLURM_TIME_FORMAT", "%s");
  // Users' text may hold any fixed mark, and line ends too.
  const std::string mark = text("<{}>", random_token());
  const std::string output = TRY(
      output_of({.arguments = {slurm_program("sacct"), "--allusers", "--allocations", "--noheader",
                               "--parsable", "--delimiter=" + mark, "--noconvert",
                               text("--starttime=now-{}", since.count()), "--endtime=now", kFormat},
                 .environment = environment,
                 .limit = 30min}));
  std::map<PastJob, int64_t> jobs;
  std::map<std::string, PastArray> arrays;
  Strings row;
  for (size_t at = 0, end = 0; (end = output.find(mark, at)) != std::string::npos;
       at = end + mark.size()) {
    if (row.size() == kColumns) row.clear();
    row.push_back(output.substr(at, end - at));
    if (row.size() < kColumns) continue;
    row[kId] = std::string(trim(row[kId]));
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
