// When a scratch may go, and the records that this rests on.
#include "job/lifecycle.hpp"

#include "harness.hpp"
#include "store/requests.hpp"

using namespace stagehand;

TEST(a_scratch_goes_only_if_no_job_started_or_all_is_known_to_have_arrived) {
  const Problems one{1, {Error{"no"}}};
  const Totals unlisted{1, 0};
  const std::vector<Delivery> deliveries{
      {},  // nothing is known
      {.completed = true},
      {.completed = true, .problems = one},
      {.completed = true, .left_behind = unlisted},
      {.completed = true, .missed = true},
      {.completed = true, .left_behind = unlisted, .missed = true},
      {.returned = unlisted},  // it broke off
  };
  // A letter for each of those: discard, or hold.
  const std::vector<std::pair<std::optional<Phase>, std::string>> table{
      {std::nullopt, "hhhhhhh"},   {Phase::opened, "ddddddd"},   {Phase::staging, "ddddddd"},
      {Phase::running, "hdhddhh"}, {Phase::returned, "hdhddhh"}, {Phase::held, "hdhddhh"},
      {Phase::released, "ddddddd"}};
  EXPECT_EQ(table.size(), names_of(Phase{}).size() + 1);
  for (const auto& [phase, wanted] : table) {
    std::string fates;
    for (const auto& delivery : deliveries) fates += to_field(decide(phase, delivery))[0];
    EXPECT_EQ(fates, wanted);
  }
}

TEST(no_part_of_a_record_passes_for_the_whole) {
  const Run run{.path = "", .job = 7, .node = "n1", .identity = {1000, 1000}, .held_since = 12};
  const std::string line = encode_record(run);
  EXPECT_EQ(must(decode_record<Run>(line, "it")).held_since, 12);
  for (size_t length = 0; length < line.size(); ++length)
    EXPECT_ERROR(decode_record<Run>(line.substr(0, length), "it"), "damaged");
  const Strings pieces = split(trim(line), ";");
  for (size_t gone = 1; gone < pieces.size(); ++gone) {
    Strings rest = pieces;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(gone));
    EXPECT_ERROR(decode_record<Run>(join(rest, ";") + "\n", "it"), "is missing");
  }
  for (const char* user : {"", "x", "-1", "4294967296"})
    EXPECT_ERROR(decode_record<Identity>(text("1;user={};group=1\n", user), "it"),
                 "no such number");
}

TEST(a_phase_that_is_missing_unknown_or_from_before_the_boot_is_an_error) {
  umask(022);
  const TempDir store;
  const std::string path = store.path("7.n1.x");
  const std::string file =
      store.write("7.n1.x/work/phase", encode_record(RunState{Phase::staging}));
  must(Run{.path = path, .cluster = ""}.save());
  EXPECT(must(read_run_state(path)).phase == Phase::staging);
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  utimensat(AT_FDCWD, file.c_str(), long_ago.data(), 0);
  EXPECT_ERROR(read_run_state(path), "before the node's last start");
  store.write("7.n1.x/work/phase", "1;phase=later;manifest=0;refused=;handed_over=0;layout=\n");
  EXPECT_ERROR(read_run_state(path), "is not known");
  must(must(Dir::open(path + "/work")).remove_file("phase"));
  EXPECT_ERROR(read_run_state(path), "No such file");
}

TEST(the_marks_of_version_1_give_a_phase_or_none) {
  umask(022);
  const std::vector<std::pair<Strings, std::string>> table{
      {{"work/lock"}, "opened"},
      {{"work/lock", "../../7/result"}, "unknown"},
      {{"work/context"}, "unknown"},
      {{"work/context", "work/refused"}, "staging"},
      {{"work/refused", "work/staged"}, "running"},
      {{"work/staged", "work/concluded"}, "returned"},
      {{"work/staged", "work/undelivered"}, "held"},
      {{"work/staged", "work/concluded", "work/unmatched"}, "held"},
      {{"work/staged", "work/undelivered", "work/released"}, "released"}};
  for (const auto& [files, wanted] : table) {
    const TempDir root;
    must(Dir::make(root.path("7")));
    for (const auto& name : files) root.write(".stagehand/7.n1.x/" + name, "");
    const std::string path = root.path(".stagehand/7.n1.x");
    must(Run{.path = path, .scratch = root.path("7")}.save());
    const auto state = read_run_state(path);
    EXPECT_EQ(state ? to_field(state->phase) : "unknown", wanted);
  }
}
