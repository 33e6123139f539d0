// What is known of a job's software, apart from any GPU.
#pragma once

#include "config/arch.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// The containers of one file that hold code for the same GPUs.
struct Kernels {
  std::vector<Arch> code;
  int64_t containers = 1;
  int64_t bytes = 0;
  int ptx_isa = 0;
  bool operator==(const Kernels&) const = default;
};

struct Build {
  enum class Kind : uint8_t {
    code,
    vendor_code,   // keeps its kernels in separate containers for each GPU
    cpu_only,      // a PyTorch
    compiler,      // NVRTC
    ptx_compiler,  // NVRTC under a program that always loads PTX
    assembler,     // Triton's ptxas
    toolkit,       // nothing but a CUDA release in a module's name
    opaque,        // uses a GPU, in a way that cannot be judged
  };
  Kind kind = Kind::code;
  std::string source{};  // a file with its links resolved, "module NAME" or "--gpu-arch"
  std::vector<Kernels> kernels{};
  int cuda = 0;  // 11080 for 11.8, as NVML counts; 0 if unknown

  // Of all its kernels, sorted.
  [[nodiscard]] std::vector<Arch> code() const;
  bool operator==(const Build&) const = default;
};

// The strongest comes first.
enum class Evidence : uint8_t { program, environment, module };

// A program, or a Python package: all of its builds have to run.
struct Use {
  Evidence evidence = Evidence::program;
  // The job may run only one of the uses that share a choice. Empty for one that surely runs.
  std::string choice{};
  std::vector<Build> builds{};
  bool operator==(const Use&) const = default;
};

struct Software {
  std::vector<Use> uses{};
  bool brings_driver = false;  // a libcuda of its own, so the node's version says nothing
  bool operator==(const Software&) const = default;
};

// Such as "sm_70, compute_70".
std::string list_archs(const std::vector<Arch>& code, std::string_view separator = ", ");

std::string encode_software(const Software& software);
Result<Software> decode_software(std::string_view encoded);

}  // namespace stagehand
