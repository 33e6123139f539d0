#include "job/receipt/receipt.hpp"

#include "harness.hpp"
#include "job/receipt/gpu_watch.hpp"
#include "job/receipt/reads.hpp"

namespace stagehand {
namespace {

Strings places_for(const Strings& files) {
  WaitsByPath waits;
  for (const auto& file : files) waits[file] += {1, 1s};
  Strings places;
  const auto fit_of = [](const std::string& path) {
    return path == "/p" ? Fit::too_wide : Fit::any;
  };
  for (const auto& place : places_of(waits, fit_of)) places.push_back(place.first);
  return places;
}

// The reads are of one large file: who reads, and at which gibibyte.
int64_t counted_reads(std::initializer_list<std::pair<int, int64_t>> reads) {
  ReadTally tally;
  for (const auto& [process, offset] : reads)
    tally.add({0, {{FileCall::Kind::read, "/big", process, offset << 30U}}}, 1s);
  return tally.waits["/big"].samples;
}

Strings advice_for(const Usage& usage, const Strings& variables,
                   std::optional<TimeLimit> time = {}) {
  const Strings lines = receipt_for(usage, Environment(variables), 0s, time);
  return {lines.begin() + 1, lines.end()};
}

}  // namespace

TEST(the_place_to_stage_is_the_narrowest_that_covers_the_waits) {
  EXPECT_EQ(places_for({"/p/d/im/1/a", "/p/d/im/2/a", "/p/d/im/3/a", "/p/d/im/4/a"}),
            Strings{"/p/d/im"});
  EXPECT_EQ(places_for({"/d/a/1", "/d/a/2", "/d/a/3", "/d/b/1", "/d/b/2", "/d/b/3"}),
            Strings{"/d/a", "/d/b"});
  EXPECT_EQ(places_for({"/d/big.h5"}), Strings{"/d/big.h5"});
  EXPECT_EQ(places_for({"/p/a", "/p/b", "/p/c"}), Strings{"/p/a", "/p/b", "/p/c"});
}

TEST(a_large_file_counts_only_where_it_is_read_again) {
  EXPECT_EQ(counted_reads({{1, 1}, {1, 2}, {1, 2}, {1, 9}}), 0);
  EXPECT_EQ(counted_reads({{1, 1}, {2, 5}, {1, 2}, {2, 6}}), 0);  // each its own part
  EXPECT_EQ(counted_reads({{1, 2}, {1, 9}, {1, 1}, {1, 5}}), 2);
  EXPECT_EQ(counted_reads({{1, 2}, {1, 9}, {2, 3}, {2, 5}}), 2);  // the next epoch's worker
}

TEST(a_wait_counts_for_its_share_of_the_busy_threads) {
  ReadTally tally;
  tally.add({3, {{FileCall::Kind::look_up, "/d/a"}, {FileCall::Kind::write, "/out/log"}}}, 8s);
  EXPECT(tally.waits["/d/a"].time == 2s);
  EXPECT(tally.written == std::set<std::string>{"/out"});
}

TEST(a_gpu_is_unused_only_if_it_was_never_busy_and_held_nothing) {
  GpuTally tally;
  const auto gpu = [](uint64_t megabytes, int64_t busy) {
    return DriverGpu{.model = {}, .memory_used = megabytes * kMebibyte, .busy = busy};
  };
  tally.add({gpu(500, 0), gpu(500, 0), gpu(500, 1), gpu(500, -1)}, 1s);
  tally.add({gpu(500, 0), gpu(900, 0), gpu(500, 0), gpu(500, -1)}, 999s);
  std::string used;
  for (const GpuUse& use : tally.uses(1000s)) used += use.was_used ? "y" : "n";
  EXPECT_EQ(used, "nyyy");
  EXPECT(tally.idle() == 0s);
}

TEST(a_gpu_is_not_called_unused_if_the_driver_stopped_answering) {
  GpuTally tally;
  tally.add({DriverGpu{.model = {}, .memory_used = 0, .busy = 0}}, 100s);
  EXPECT(!tally.uses(101s)[0].was_used);
  EXPECT(tally.uses(200s)[0].was_used);
}

TEST(advice_on_cpus_keeps_the_memory_that_came_with_them) {
  Usage usage{
      .memory = 1000 * kMebibyte, .is_whole = true, .ran_to_end = true, .cpus_are_sure = true};
  const auto advice = [&](const char* memory) {
    return advice_for(usage, {"SLURM_CPUS_ON_NODE=16", memory}).at(0);
  };
  EXPECT(holds(advice("SLURM_MEM_PER_CPU=100"), "-c 1, with --mem=1600M"));
  usage.memory_is_sure = true;
  EXPECT(holds(advice("SLURM_MEM_PER_CPU=100"), "-c 1, with --mem=2G"));
  EXPECT(advice("SLURM_MEM_PER_CPU=4000").ends_with("-c 1"));
  EXPECT(advice("SLURM_MEM_PER_NODE=1600").ends_with("-c 1"));
}

TEST(no_advice_is_for_less_than_was_used) {
  for (int tenths = 0; tenths < 640; ++tenths) {
    const Usage usage{
        .cpus = tenths / 10.0, .is_whole = true, .ran_to_end = true, .cpus_are_sure = true};
    const Seconds used = tenths * 97s;
    const Strings advice = advice_for(usage, {"SLURM_CPUS_ON_NODE=256"}, TimeLimit{used, 100h});
    EXPECT_EQ(std::ssize(advice), 2);
    EXPECT(to_integer(split(advice[0], " ").back()).value_or(0) * 10 > tenths);
    EXPECT(must(parse_time(split(advice[1], "=,").at(2))) > used);
  }
}

TEST(a_job_of_many_tasks_is_not_told_to_give_each_more_cpus) {
  EXPECT_EQ(advice_for({.cpus = 2, .is_whole = true, .ran_to_end = true, .cpus_are_sure = true},
                       {"SLURM_CPUS_ON_NODE=16", "SLURM_NTASKS=16"}),
            Strings{"the job used at most 2.0 of its 16 CPUs, so next time ask for fewer tasks"});
}

}  // namespace stagehand
