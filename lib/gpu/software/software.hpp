// What is known of a job's software, apart from any GPU.
#pragma once

#include "config/arch.hpp"
#include "script/commands.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// The containers of one file that hold code for the same GPUs.
struct Kernels {
  std::vector<Arch> code;
  int64_t containers = 1;
  int64_t bytes = 0;
  int ptx_isa = 0;
  bool operator==(const Kernels&) const = default;

  static void members(auto& self, auto each) {
    each("code", self.code);
    each("containers", self.containers);
    each("bytes", self.bytes);
    each("isa", self.ptx_isa);
  }
};

struct Build {
  enum class Kind : uint8_t {
    code,
    vendor_code,   // keeps its kernels in separate containers for each GPU
    cpu_only,      // a PyTorch
    compiler,      // NVRTC
    ptx_compiler,  // NVRTC under a program that always loads PTX
    gpu_hidden,    // a container that is not given the GPU
    toolkit,       // nothing but a CUDA release in a module's name
    opaque,        // uses a GPU, in a way that cannot be judged
  };
  Kind kind = Kind::code;
  std::string source{};  // a file with its links resolved, "module NAME" or "--gpu-arch"
  std::vector<Kernels> kernels{};
  int cuda = 0;        // 11080 for 11.8, as NVML counts; 0 if unknown
  std::string mode{};  // one that it needs of an AMD GPU, which is not in it

  // Of all its kernels, sorted.
  [[nodiscard]] std::vector<Arch> code() const;
  bool operator==(const Build&) const = default;

  static void members(auto& self, auto each) {
    each("kind", self.kind);
    each("source", self.source);
    each("kernels", self.kernels);
    each("cuda", self.cuda);
    each("mode", self.mode);
  }
};
inline Strings names_of(Build::Kind /*any*/) {
  return {"code",         "vendor_code", "cpu_only", "compiler",
          "ptx_compiler", "gpu_hidden",  "toolkit",  "opaque"};
}

// The strongest comes first.
enum class Evidence : uint8_t { program, environment, module };
inline Strings names_of(Evidence /*any*/) { return {"program", "environment", "module"}; }

// A program, or a library of a Python package: all of its builds have to run.
struct Use {
  Evidence evidence = Evidence::program;
  Certainty certainty = Certainty::certain;
  int64_t group = 0;  // of alternatives, of which one that runs is enough; 0 for none
  std::vector<Build> builds{};

  [[nodiscard]] bool is_cpu_only() const {
    return builds[0].kind == Build::Kind::cpu_only || builds[0].kind == Build::Kind::gpu_hidden;
  }
  bool operator==(const Use&) const = default;

  static void members(auto& self, auto each) {
    each("evidence", self.evidence);
    each("certainty", self.certainty);
    each("group", self.group);
    each("build", self.builds);
  }
};

// The same for the same name, and never 0.
inline int64_t group_named(std::string_view name) {
  return static_cast<int64_t>(std::hash<std::string_view>()(name) >> 2U) + 1;
}

struct Software {
  std::vector<Use> uses{};
  bool brings_driver = false;  // a libcuda of its own, so the node's version says nothing
  bool operator==(const Software&) const = default;

  static void members(auto& self, auto each) {
    each("use", self.uses);
    each("driver", self.brings_driver);
  }
};

// Such as "sm_70, compute_70".
std::string list_archs(const std::vector<Arch>& code, std::string_view separator = ", ");

}  // namespace stagehand
