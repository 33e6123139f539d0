#include "gpu/models/compatibility.hpp"
#include "gpu/models/toolkits.hpp"
#include "harness.hpp"

namespace stagehand {
namespace {

Arch arch(std::string_view name) { return must(parse_arch(name)).front(); }

std::vector<Arch> spaced_archs(std::string_view names) {
  std::vector<Arch> all;
  for (const auto& name : split(names, " ")) all.push_back(arch(name));
  return all;
}

std::string chips_that_run(std::string_view code) {
  Strings chips = split("70 72 75 80 86 87 89 90 100 103 110 120 121 gfx90a gfx942", " ");
  std::erase_if(chips, [&](const auto& chip) { return !runs_on(arch(code), arch(chip)); });
  return join(chips, " ");
}

TEST(a_cubin_runs_on_later_minors_of_its_major_but_not_across_tegra) {
  EXPECT_EQ(chips_that_run("sm_70"), "70 75");
  EXPECT_EQ(chips_that_run("sm_80"), "80 86 89");
  EXPECT_EQ(chips_that_run("sm_86"), "86 89");
  EXPECT_EQ(chips_that_run("sm_87"), "87");
  EXPECT_EQ(chips_that_run("sm_100"), "100 103");
  EXPECT_EQ(chips_that_run("sm_101"), "110");
}

TEST(ptx_runs_on_every_later_chip) {
  EXPECT_EQ(chips_that_run("compute_86"), "86 87 89 90 100 103 110 120 121");
}

TEST(a_suffix_ties_code_to_its_chip_or_family) {
  EXPECT_EQ(chips_that_run("compute_90a"), "90");
  EXPECT_EQ(chips_that_run("sm_100a"), "100");
  EXPECT_EQ(chips_that_run("compute_100f"), "100 103");
  EXPECT_EQ(chips_that_run("sm_103f"), "103");
  EXPECT_EQ(chips_that_run("sm_120f"), "120 121");
}

TEST(amd_code_runs_on_its_own_processor_only) { EXPECT_EQ(chips_that_run("gfx90a"), "gfx90a"); }

TEST(the_best_of_the_alternatives_gives_the_verdict) {
  EXPECT(judge(spaced_archs("compute_70 sm_80"), arch("86")) == Verdict::ok);
  EXPECT(judge(spaced_archs("sm_70 compute_70"), arch("80")) == Verdict::jit);
  EXPECT(judge(spaced_archs("sm_70 compute_90"), arch("80")) == Verdict::mismatch);
}

TEST(what_is_missing_or_newer_than_the_tables_is_unknown) {
  EXPECT(judge({}, arch("80")) == Verdict::unknown);
  EXPECT(judge(spaced_archs("sm_80"), std::nullopt) == Verdict::unknown);
  EXPECT(judge(spaced_archs("sm_80"), arch("130")) == Verdict::unknown);
  EXPECT(judge(spaced_archs("sm_130"), arch("120")) == Verdict::unknown);
  EXPECT(judge(spaced_archs("sm_130"), arch("130")) == Verdict::ok);
}

TEST(a_mismatch_has_a_direction) {
  EXPECT(misfit_of(spaced_archs("sm_75 sm_80"), arch("70")) == Misfit::gpu_too_old);
  EXPECT(misfit_of(spaced_archs("sm_37 sm_70 gfx90a"), arch("80")) == Misfit::gpu_too_new);
  EXPECT(misfit_of(spaced_archs("sm_70 sm_90"), arch("80")) == Misfit::other_chip);
  EXPECT(misfit_of(spaced_archs("gfx908"), arch("gfx90a")) == Misfit::other_chip);
  EXPECT(misfit_of(spaced_archs("sm_80"), arch("gfx90a")) == Misfit::other_vendor);
}

TEST(the_toolkits_for_a_chip_are_named) {
  EXPECT_EQ(toolkits_for(arch("37")), "CUDA 11.8 or earlier");
  EXPECT_EQ(toolkits_for(arch("70")), "CUDA 9.0 to 12.9");
  EXPECT_EQ(toolkits_for(arch("80")), "CUDA 11.0 or later");
  EXPECT_EQ(toolkits_for(arch("gfx90a")), "");
}

}  // namespace
}  // namespace stagehand
