#include "gpu/job_check.hpp"
#include "harness.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr const char* kMixedNode = "NodeName=n1 Gres=gpu:v100:2,gpu:a100:1 Features=Volta\n";
constexpr const char* kMixedFiles =
    "NodeName=n[1-2] Name=gpu Type=v100 File=/dev/nvidia[0-1]\n"
    "NodeName=n1 Name=gpu Type=a100 File=/dev/nvidia2\n"
    "NodeName=n2 Name=gpu Type=k80 File=/dev/nvidia2\n"
    "Name=shard Count=8\n";

// A batch job on the node n1.
struct SampleJob {
  std::string slurm_conf = "NodeName=n1 Gres=gpu:v100:2\nNodeName=n2 Gres=gpu:a100:2\n";
  std::string gres_conf{};
  Strings variables{"SLURM_JOB_GPUS=0"};
  std::string arch = "sm_80";
  std::optional<GpuCheck> option{};
  GpuSettings settings{};
  std::vector<DriverGpu> by_nvml{};
  bool is_batch = true;
  uint64_t memory = 0;
  std::string driver_version{};

  [[nodiscard]] GpuReport check() const {
    const TempDir etc;
    etc.write("gres.conf", gres_conf);
    Environment environment(variables);
    environment.set("SLURM_CONF", etc.write("slurm.conf", slurm_conf));
    environment.set("SLURMD_NODENAME", "n1");
    const auto archs = arch.empty() ? std::vector<Arch>{} : must(parse_arch(arch));
    return check_gpu_job(
        {archs, memory, option, settings, environment, {"script"}, is_batch, etc.path()},
        [&]() -> Result<Driver> {
          if (by_nvml.empty()) return fail("no NVML");
          return Driver{.version = driver_version, .gpus = by_nvml};
        });
  }

  // The GPUs that the messages name.
  [[nodiscard]] std::string blamed() const {
    Strings names;
    for (const auto& message : check().messages) names.emplace_back(trim(split(message, ",(")[1]));
    return join(names, ", ");
  }
};

DriverGpu card(std::string name, int arch, int64_t number) {
  return {{std::move(name), {Arch{.number = arch}}}, text("GPU-{}", number), number};
}

TEST(a_warning_names_the_gpu_the_build_and_the_fix) {
  EXPECT_EQ(SampleJob{}.check().messages,
            Strings{"this job's GPU, V100 (sm_70), is too old to run software built for sm_80 "
                    "(--gpu-arch); ask for a GPU that suits it (GRES type a100), or use a build "
                    "for sm_70 (made with CUDA 9.0 to 12.9)"});
  EXPECT(SampleJob{.arch = "sm_60"}.check().messages.at(0).find("too new") != std::string::npos);
}

TEST(a_job_that_fits_or_gives_nothing_to_judge_hears_nothing) {
  EXPECT_EQ(SampleJob{.arch = "sm_70"}.blamed(), "");
  EXPECT_EQ(SampleJob{.arch = ""}.blamed(), "");
  EXPECT_EQ(SampleJob{.variables = {}}.blamed(), "");
  EXPECT_EQ(SampleJob{.slurm_conf = ""}.blamed(), "");
  EXPECT_EQ(SampleJob{.slurm_conf = "NodeName=n1 Gres=gpu:rtx6000:2"}.blamed(), "");
}

TEST(the_option_outranks_the_sites_choice_of_what_a_mismatch_does) {
  const GpuSettings strict{GpuCheck::fail, {}};
  EXPECT(!SampleJob{}.check().refuse);
  EXPECT(SampleJob{.option = GpuCheck::fail}.check().refuse);
  EXPECT(SampleJob{.settings = strict}.check().refuse);
  EXPECT(!SampleJob{.option = GpuCheck::warn, .settings = strict}.check().refuse);
  EXPECT_EQ((SampleJob{.option = GpuCheck::off, .settings = strict}.blamed()), "");
  EXPECT(!SampleJob{.slurm_conf = "NodeName=n1 Gres=gpu:2", .settings = strict}.check().refuse);
}

TEST(running_by_jit_warns_and_is_never_refused) {
  const GpuReport report = SampleJob{.arch = "6.0+PTX", .option = GpuCheck::fail}.check();
  EXPECT(report.messages.at(0).find("compile PTX") != std::string::npos);
  EXPECT(!report.refuse);
}

TEST(untyped_gpus_are_known_by_features_defaults_and_the_sites_types) {
  SampleJob job{.slurm_conf = "NodeName=DEFAULT Gres=gpu:4\nNodeName=n[0-3] Feature=ib,gtx1080Ti\n",
                .gres_conf = "Name=gpu File=/dev/nvidia[0-3]"};
  EXPECT_EQ(job.blamed(), "GTX 1080 Ti");
  job.slurm_conf = "NodeName=n1 Gres=gpu:4 Features=old";
  job.settings.types["old"].arch = Arch{.number = 52};
  EXPECT_EQ(job.blamed(), "old");
  job.gres_conf = "Name=gpu Type=t4 File=/dev/nvidia[0-3]";
  EXPECT_EQ(job.blamed(), "T4");
}

TEST(on_a_mixed_node_only_the_jobs_own_gpus_count) {
  EXPECT_EQ((SampleJob{kMixedNode, kMixedFiles, {"SLURM_JOB_GPUS=2"}}.blamed()), "");
  EXPECT_EQ((SampleJob{kMixedNode, kMixedFiles, {"SLURM_JOB_GPUS=1,2"}}.blamed()), "V100");
  EXPECT_EQ((SampleJob{kMixedNode, kMixedFiles, {"SLURM_JOB_GPUS=0,1"}}.blamed()), "V100");
  EXPECT_EQ((SampleJob{kMixedNode, kMixedFiles, {"SLURM_JOB_GPUS=7"}}.blamed()), "");
}

TEST(a_mixed_node_whose_order_is_in_doubt_is_judged_only_as_a_whole) {
  EXPECT_EQ((SampleJob{kMixedNode, "AutoDetect=nvml"}.blamed()), "");
  EXPECT_EQ((SampleJob{kMixedNode,
                       "Name=gpu Type=v100 File=/dev/nvidia[1-2]\n"
                       "Name=gpu Type=a100 File=/dev/nvidia0"}
                 .blamed()),
            "");
  EXPECT_EQ((SampleJob{kMixedNode, "AutoDetect=nvml", {"SLURM_JOB_GPUS=0,1,2"}}.blamed()), "V100");
}

TEST(the_features_of_a_mixed_node_are_not_pinned_on_an_unknown_type) {
  EXPECT_EQ((SampleJob{"NodeName=n1 Gres=gpu:new:1,gpu:v100:1 Features=Volta",
                       "Name=gpu Type=new File=/dev/nvidia0\nName=gpu Type=v100 File=/dev/nvidia1"}
                 .blamed()),
            "");
}

TEST(bare_mig_profiles_take_their_chip_from_the_features) {
  EXPECT_EQ((SampleJob{"NodeName=n1 Gres=gpu:1g.10gb:2,gpu:3g.40gb:1 Features=h100"}.blamed()),
            "H100");
}

TEST(a_step_and_a_script_each_ignore_the_gpus_that_they_inherit) {
  SampleJob job{
      kMixedNode, kMixedFiles, {"SLURM_JOB_GPUS=0", "SLURM_STEP_GPUS=2", "SLURM_STEP_ID=0"}};
  EXPECT_EQ(job.blamed(), "V100");
  job.is_batch = false;
  EXPECT_EQ(job.blamed(), "");
  job.variables = {"SLURM_JOB_GPUS=0", "SLURM_STEP_ID=0"};
  EXPECT_EQ(job.blamed(), "");
  job.variables = {"SLURM_JOB_GPUS=0", "SLURM_STEP_ID=4294967290"};
  EXPECT_EQ(job.blamed(), "V100");
}

TEST(the_driver_outranks_the_configuration) {
  EXPECT_EQ((SampleJob{.by_nvml = {card("A100", 80, 0), card("A100", 80, 1)}}.blamed()), "");
  EXPECT_EQ((SampleJob{.by_nvml = {card("T4", 75, 0), card("T4", 75, 1)}}.blamed()), "T4");
}

TEST(the_drivers_gpus_are_matched_by_uuid_cgroup_or_device_file_never_by_index) {
  SampleJob job{.slurm_conf = "NodeName=n1 Gres=gpu:2",
                .by_nvml = {card("T4", 75, 5), card("H100", 90, 4)}};
  EXPECT_EQ(job.blamed(), "");
  job.variables = {"SLURM_JOB_GPUS=0", "CUDA_VISIBLE_DEVICES=GPU-4"};
  EXPECT_EQ(job.blamed(), "H100");
  job.variables = {"SLURM_JOB_GPUS=GPU-5"};
  EXPECT_EQ(job.blamed(), "T4");
  job.variables = {"SLURM_JOB_GPUS=2,3", "CUDA_VISIBLE_DEVICES=0,1"};
  EXPECT_EQ(job.blamed(), "T4, H100");
  job.variables = {"SLURM_JOB_GPUS=0", "CUDA_VISIBLE_DEVICES=0"};
  job.gres_conf = "Name=gpu File=/dev/nvidia[4-5]";
  EXPECT_EQ(job.blamed(), "H100");
}

TEST(too_little_memory_is_a_finding_only_if_no_size_of_the_card_would_do) {
  EXPECT_EQ((SampleJob{.arch = "", .memory = 32 * kGibibyte}.blamed()), "");
  EXPECT_EQ((SampleJob{.arch = "", .memory = 40 * kGibibyte}.blamed()), "V100");
  SampleJob job{.arch = "", .by_nvml = {card("A100", 80, 0)}, .memory = 40 * kGibibyte};
  job.by_nvml[0].model.memory = 40448 * kMebibyte;
  EXPECT_EQ(job.blamed(), "");
  job.memory = 48 * kGibibyte;
  EXPECT_EQ(job.blamed(), "A100");
}

TEST(the_drivers_version_is_compared_with_the_softwares_cuda) {
  SampleJob job{.variables = {"SLURM_JOB_GPUS=0", "LOADEDMODULES=CUDA/12.9.0"},
                .arch = "",
                .by_nvml = {card("A100", 80, 0)},
                .driver_version = "535.54.03"};
  EXPECT_EQ(job.blamed(), "");
  job.driver_version = "470.42.01";
  EXPECT(job.check().messages.at(0).find("driver for CUDA 11.4") != std::string::npos);
}

TEST(a_node_is_silent_if_an_earlier_one_of_the_step_has_its_kind_of_gpu) {
  SampleJob job{.slurm_conf = "NodeName=n[0-1] Gres=gpu:v100:2\nNodeName=m0 Gres=gpu:t4:2\n",
                .variables = {"SLURM_STEP_GPUS=0", "SLURM_STEP_ID=0", "SLURM_STEP_NODELIST=n[0-1]"},
                .is_batch = false};
  EXPECT_EQ(job.blamed(), "");
  job.option = GpuCheck::fail;
  EXPECT(job.check().refuse);
  job.option = GpuCheck::warn;
  job.variables.back() = "SLURM_STEP_NODELIST=m0,n1";
  EXPECT_EQ(job.blamed(), "V100");
}

TEST(an_amd_gpu_is_judged_by_its_type_unless_rocm_is_told_to_pretend) {
  SampleJob job{.slurm_conf = "NodeName=n1 Gres=gpu:mi100:1",
                .arch = "gfx90a",
                .by_nvml = {card("T4", 75, 0)}};
  EXPECT_EQ(job.blamed(), "MI100");
  job.variables.emplace_back("HSA_OVERRIDE_GFX_VERSION=9.0.10");
  EXPECT_EQ(job.blamed(), "");
}

}  // namespace
}  // namespace stagehand
