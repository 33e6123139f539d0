#include "gpu/finding.hpp"
#include "gpu/software/module_builds.hpp"
#include "harness.hpp"

namespace stagehand {
namespace {

using Kind = Build::Kind;

std::vector<Arch> archs(std::string_view list) {
  std::vector<Arch> all;
  for (const auto& name : split(list, ",")) all.push_back(must(parse_arch(name))[0]);
  return all;
}

Kernels kernels(std::string_view list, int64_t count = 1, int isa = 0) {
  return {archs(list), count, count * 1000, isa};
}

Build built(std::string_view list, int cuda = 0, int isa = 0) {
  return {Kind::code, "/lib.so", {kernels(list, 1, isa)}, cuda};
}

Software only(const Build& build) { return {{{.builds = {build}}}}; }
Software release(Kind kind, int cuda) { return only({kind, "/nvrtc", {}, cuda}); }
Software module(const std::string& name) {
  return {module_uses(Environment(Strings{"LOADEDMODULES=" + name}))};
}

Verdict on(int chip, const Software& software, int driver = 0) {
  return assess(software, {{.number = chip}, driver}).verdict;
}

std::string said(int chip, const Software& software, int driver = 0, const char* declared = "") {
  const GpuTarget target{{.number = chip}, driver};
  Strings all;
  for (const auto& finding : assess(software, target, archs(declared)).findings) {
    all.push_back(describe_finding(finding, {"G", target, archs(declared)}));
  }
  return join(all, "\n");
}

std::string required(const Software& software) {
  return list_archs(must(required_archs(software)));
}

TEST(a_finding_names_the_file_its_code_and_both_fixes) {
  EXPECT_EQ(said(80, only(built("60,70", 10020))),
            "G is too new to run software built for sm_60, sm_70 with CUDA 10.2 (/lib.so); ask for "
            "a GPU that suits it (--gpu-arch=sm_60,sm_70), or use a build for sm_80 (made with "
            "CUDA 11.0 or later)");
  EXPECT(said(70, only(built("75,compute_120"))).starts_with("G is too old"));
  EXPECT(said(80, only(built("70,compute_50"))).starts_with("G has to compile PTX"));
}

TEST(a_few_containers_neither_save_nor_condemn_a_file) {
  const Software software = only({Kind::code, "/a", {kernels("80", 400), kernels("70,90a", 2)}});
  EXPECT(on(80, software) == Verdict::ok);
  EXPECT(on(70, software) == Verdict::mismatch);
  EXPECT(on(70, only({Kind::code, "/a", {kernels("80", 3), kernels("70")}})) == Verdict::unknown);
}

TEST(one_container_is_enough_in_a_vendors_library) {
  const Software software = only(
      {Kind::vendor_code, "/a", {kernels("90", 900), kernels("compute_75", 90), kernels("80")}});
  EXPECT(on(80, software) == Verdict::ok);
  EXPECT(on(70, software) == Verdict::mismatch);
}

TEST(cubins_need_a_driver_of_their_series_and_ptx_one_of_its_release) {
  const Software software = only(built("80,compute_80", 12090, 88));
  EXPECT(on(80, software, 12020) == Verdict::ok);
  EXPECT(on(90, software, 12090) == Verdict::jit);
  EXPECT(said(90, software, 12020)
             .ends_with("CUDA 12.2 or earlier, or a node with driver 575 or later"));
  EXPECT(said(80, software, 11080).ends_with("driver 525 or later"));
  EXPECT(on(80, {software.uses, true}, 11080) == Verdict::ok);
  EXPECT(on(80, only(built("80", 14000)), 12020) == Verdict::ok);
}

TEST(a_run_time_compiler_is_judged_by_its_range) {
  EXPECT(on(70, release(Kind::compiler, 13000)) == Verdict::mismatch);
  EXPECT(on(80, release(Kind::compiler, 11020)) == Verdict::ok);
  EXPECT(on(89, release(Kind::compiler, 11020)) == Verdict::jit);
  EXPECT(on(70, release(Kind::compiler, 13090)) == Verdict::unknown);
  EXPECT(on(80, release(Kind::compiler, 12090), 12020) == Verdict::ok);
  EXPECT(on(80, release(Kind::ptx_compiler, 12090), 12020) == Verdict::mismatch);
}

TEST(a_modules_name_can_warn_but_neither_pass_nor_stop_a_job) {
  EXPECT(on(89, module("PyTorch/1.12.1-foss-2022a-CUDA-11.7.0")) == Verdict::unknown);
  EXPECT(on(80, module("cuda10.2/toolkit")) == Verdict::jit);
  EXPECT(on(80, module("PyTorch/2.1.2-foss-2022b")) == Verdict::mismatch);
  EXPECT(!assess(module("CUDA/13.0.1"), {{.number = 70}}).findings.at(0).is_fatal());
  for (const char* name : {"PyTorch/1.7.1-fosscuda-2020b", "pytorch/2.1", "PyCUDA/10.1", "cuda"}) {
    EXPECT(module(name).uses.empty());
  }
}

TEST(an_architecture_that_the_cuda_could_not_build_is_a_finding) {
  for (const int chip : {70, 80}) {
    EXPECT(said(chip, only(built("70,80", 10020)), 0, "80")
               .ends_with("too old a CUDA for --gpu-arch=sm_80; use CUDA 11.0 or later, or correct "
                          "--gpu-arch"));
  }
  EXPECT(said(80, module("CUDA/10.2.89"), 0, "80").find("too old a CUDA") != std::string::npos);
  EXPECT_EQ(said(70, module("CUDA/10.2.89"), 0, "70,80"), "");
  EXPECT_EQ(said(80, module("CUDA/11.0.2"), 0, "80"), "");
}

TEST(the_strongest_evidence_decides) {
  const Software software{{{Evidence::environment, Certainty::certain, 0, {built("70")}},
                           {Evidence::program, Certainty::certain, 0, {built("80")}}}};
  EXPECT_EQ(said(80, software, 0, "70"), "");
  EXPECT(on(70, software) == Verdict::mismatch);
  EXPECT(said(80, only({Kind::opaque, "/a"}), 0, "70").find("(--gpu-arch)") != std::string::npos);
}

TEST(every_program_has_to_run_but_one_alternative_is_enough) {
  EXPECT(on(80, {{{.builds = {built("70")}}, {.builds = {built("80")}}}}) == Verdict::mismatch);
  const Software either{
      {{.group = 1, .builds = {built("70")}}, {.group = 1, .builds = {built("80")}}}};
  EXPECT(on(80, either) == Verdict::ok);
  EXPECT_EQ(assess(either, {{.number = 90}}).findings.size(), 1);
  EXPECT_EQ(required(either), "sm_70, sm_80");
}

TEST(the_required_architectures_suit_all_the_software_without_jit) {
  EXPECT_EQ(required(only(built("70,90,90a,compute_90"))), "sm_70, sm_90");
  EXPECT_EQ(required(only(built("compute_70"))), "compute_70");
  EXPECT_EQ(required({{{.builds = {built("70,80"), built("86")}}}}), "sm_86");
  EXPECT_ERROR(required_archs({}), "no GPU code");
  EXPECT_ERROR(required_archs(only({Kind::cpu_only, "/a"})), "CPU-only");
  EXPECT_ERROR(required_archs(module("CUDA/12.1.1")), "cannot tell");
}

}  // namespace
}  // namespace stagehand
