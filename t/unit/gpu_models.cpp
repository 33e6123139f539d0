#include "gpu/models/gpu_models.hpp"

#include "gpu/models/gpu_table.hpp"
#include "harness.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

std::string shown(const GpuModel& model) {
  if (!model.arch()) return "unknown";
  return text("{} {}G", model.arch()->name(), model.memory / kGibibyte);
}

std::string of_type(std::string_view type, const GpuSettings& settings = {}) {
  return shown(model_of_type(type, settings));
}

std::string of_feature(std::string_view feature) { return shown(model_of_feature(feature, {})); }

std::string of_node(std::string_view type, const Strings& features,
                    const GpuSettings& settings = {}) {
  return shown(model_of_node(type, features, settings));
}

GpuSettings site(const std::string& name, int arch, uint64_t gigabytes) {
  GpuSettings settings;
  if (arch != 0) settings.types[name].arch = Arch{.number = arch};
  settings.types[name].memory = gigabytes * kGibibyte;
  return settings;
}

TEST(every_spelling_and_name_in_the_table_finds_its_own_row) {
  for (const auto table : {known_models(), known_families()}) {
    for (const auto& known : table) {
      Strings spellings = split(known.spellings, " ");
      spellings.emplace_back(known.name);
      for (const auto& spelling : spellings) {
        EXPECT_EQ(model_of_type(spelling, {}).name, known.name);
        EXPECT_EQ(model_of_feature(spelling, {}).name, known.name);
        EXPECT_EQ(model_of_type(spelling, {}).candidates.size(), split(known.archs, " ").size());
      }
    }
  }
}

TEST(the_spellings_of_real_sites_are_known_as_types_and_as_features) {
  const std::pair<const char*, const char*> cases[] = {
      {"gtx1080Ti", "sm_61 11G"},
      {"gpu_gtx1080ti", "sm_61 11G"},
      {"GRTX2080TI", "sm_75 11G"},
      {"gpu4v100", "sm_70 16G"},
      {"TitanV", "sm_70 12G"},
      {"Volta", "sm_70 0G"},
      {"teslak80", "sm_37 12G"},
      {"v100-32", "sm_70 32G"},
      {"v100-sxm2-16gb", "sm_70 16G"},
      {"v100_sxm2", "sm_70 16G"},
      {"GPU_SKU:V100_PCIE", "sm_70 16G"},
      {"quadro_rtx_6000", "sm_75 24G"},
      {"rtx_6000_ada", "sm_89 48G"},
      {"a100-4", "sm_80 40G"},
      {"a100_80gb", "sm_80 80G"},
      {"a10080gb", "sm_80 80G"},
      {"ampere_a100", "sm_80 40G"},
      {"nvidia_h100_80gb_hbm3", "sm_90 80G"},
      {"nvidia_gh200_480gb", "sm_90 96G"},
      {"nvidia_geforce_rtx_3090_ti", "sm_86 24G"},
      {"mi250x", "gfx90a 64G"},
  };
  for (const auto& [name, wanted] : cases) {
    EXPECT_EQ(name + of_type(name), std::string(name) + wanted);
    EXPECT_EQ(name + of_feature(name), std::string(name) + wanted);
  }
}

TEST(a_name_that_only_starts_like_a_model_or_is_ambiguous_is_unknown) {
  for (const std::string name :
       {"a1000", "t400", "p400", "k2000", "h2000", "a6000_ada", "rtx6000", "rtx_5000", "titanx",
        "titan", "tesla", "quadro", "ampere", "blackwell", "adaptive", "gpu", ""}) {
    EXPECT_EQ(name + of_type(name), name + "unknown");
  }
}

TEST(a_type_may_hold_other_words_but_a_feature_may_not) {
  EXPECT_EQ(of_type("lab_a100_shared"), "sm_80 40G");
  for (const std::string name : {"rack_a10", "a2_row", "l40_switch", "p4d", "c6", "m12", "ib"}) {
    EXPECT_EQ(name + of_feature(name), name + "unknown");
  }
}

TEST(a_mig_profile_has_its_parents_chip_and_its_own_memory) {
  EXPECT_EQ(of_type("a100_1g.5gb"), "sm_80 5G");
  EXPECT_EQ(of_type("nvidia_a100_80gb_pcie_1c.3g.40gb+me"), "sm_80 40G");
  EXPECT_EQ(of_type("1g.10gb"), "unknown");
  EXPECT_EQ(of_node("1g.10gb", {"h100"}), "sm_90 10G");
  EXPECT_EQ(of_type("big_2g.24gb", site("big", 120, 96)), "sm_120 24G");
}

TEST(the_site_settles_and_overrides_names_and_the_table_supplies_the_rest) {
  EXPECT_EQ(of_type("RTX_6000", site("rtx6000", 89, 48)), "sm_89 48G");
  EXPECT_EQ(of_type("a100", site("a100", 0, 80)), "sm_80 80G");
  EXPECT_EQ(of_type("v100", site("v100", 70, 0)), "sm_70 16G");
  EXPECT_EQ(of_type("a100", site("a100", 90, 0)), "sm_90 0G");
  EXPECT_EQ(of_node("", {"a2", "fast"}, site("fast", 90, 80)), "sm_90 80G");
}

TEST(features_settle_what_the_type_leaves_open) {
  EXPECT_EQ(of_node("", {"ib", "Ampere", "A100", "a100_80gb"}), "sm_80 80G");
  EXPECT_EQ(model_of_node("", {"Volta", "TitanV"}, {}).name, "TITAN V");
  EXPECT_EQ(of_node("rtx6000", {"Turing"}), "sm_75 24G");
  EXPECT_EQ(of_node("tesla", {"k80"}), "sm_37 12G");
  EXPECT_EQ(of_node("v100", {"a100"}), "sm_70 16G");
  EXPECT_EQ(of_node("", {"gtx1080ti", "gtx1080"}), "sm_61 8G");
}

TEST(features_that_disagree_settle_nothing) {
  EXPECT_EQ(of_node("", {"gtx1080Ti", "TitanV"}), "unknown");
  EXPECT_EQ(of_node("rtx6000", {"Volta"}), "unknown");
}

TEST(m40_among_other_sizes_of_memory_is_no_tesla) {
  EXPECT_EQ(of_node("", {"M12", "M40", "C8"}), "unknown");
  EXPECT_EQ(of_node("", {"M12", "M40", "A100"}), "sm_80 40G");
  EXPECT_EQ(of_node("", {"M40"}), "sm_52 12G");
}

TEST(a_model_can_stand_for_its_architecture) {
  EXPECT(must(parse_arch_or_model("A100")) == must(parse_arch("sm_80")));
  EXPECT(must(parse_arch_or_model("4090+PTX")) == must(parse_arch("8.9+PTX")));
  EXPECT(must(parse_arch_or_model("mi210")) == must(parse_arch("gfx90a")));
  EXPECT(must(parse_arch_or_model("sm_90a")) == must(parse_arch("sm_90a")));
  EXPECT_ERROR(parse_arch_or_model("rtx6000"), "any of sm_75, sm_89, sm_120");
  EXPECT_ERROR(parse_arch_or_model("sm_eighty"), "'sm_eighty' is not a GPU architecture");
}

}  // namespace
}  // namespace stagehand
