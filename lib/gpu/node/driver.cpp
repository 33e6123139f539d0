#include "gpu/node/driver.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>

#include "sys/fields.hpp"
#include "sys/process.hpp"

namespace stagehand {
namespace {

// From nvml.h, which is not needed to build.
using Handle = void*;
enum Status : int { kSuccess = 0, kNoPermission = 4, kNoSuchFunction = 13 };
struct Memory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};
constexpr unsigned kLongestText = 96;

// The child's side. It answers in Fields, which are all that can cross to the parent.
class Nvml {
 public:
  explicit Nvml(const FindFunction& find) : find_(find) {}

  [[nodiscard]] Result<> open() const { return require("nvmlInit_v2"); }

  Result<std::string> answer() {
    TRY(open());
    const Result<> listed = add_gpus();
    int cuda = 0;
    call("nvmlSystemGetCudaDriverVersion_v2", &cuda);
    answer_.add("version", text_of("nvmlSystemGetDriverVersion")).add_number("cuda", cuda);
    call("nvmlShutdown");
    return listed.map([&] { return answer_.encode(); });
  }

 private:
  template <class... Args>
  int call(const char* name, Args... arguments) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(find_(name));
    return function == nullptr ? kNoSuchFunction : function(arguments...);
  }

  template <class... Args>
  Result<> require(const char* name, Args... arguments) const {
    const int status = call(name, arguments...);
    if (status != kSuccess) return fail("{} failed with NVML error {}", name, status);
    return {};
  }

  template <class... Args>
  std::string text_of(const char* name, Args... arguments) const {
    std::array<char, kLongestText + 1> buffer{};
    return call(name, arguments..., buffer.data(), kLongestText) == kSuccess ? buffer.data() : "";
  }

  // A GPU that cannot be read fails the whole list: it may be the job's.
  Result<> add_gpus() {
    unsigned count = 0;
    TRY(require("nvmlDeviceGetCount_v2", &count));
    for (unsigned index = 0; index < count; ++index) {
      Handle gpu = nullptr;
      const int status = call("nvmlDeviceGetHandleByIndex_v2", index, &gpu);
      if (status == kNoPermission) continue;  // another job's
      if (status != kSuccess) return fail("GPU {} gave NVML error {}", index, status);
      for (Handle device : devices_of(gpu)) TRY(add_device(device, gpu));
    }
    return {};
  }

  // Its MIG instances, or else itself.
  std::vector<Handle> devices_of(Handle gpu) const {
    unsigned enabled = 0;
    unsigned pending = 0;
    unsigned slots = 0;
    call("nvmlDeviceGetMigMode", gpu, &enabled, &pending);
    if (enabled == 1) call("nvmlDeviceGetMaxMigDeviceCount", gpu, &slots);
    std::vector<Handle> devices;
    for (unsigned slot = 0; slot < slots; ++slot) {
      Handle instance = nullptr;
      if (call("nvmlDeviceGetMigDeviceHandleByIndex", gpu, slot, &instance) == kSuccess) {
        devices.push_back(instance);
      }
    }
    if (devices.empty()) devices.push_back(gpu);
    return devices;
  }

  Result<> add_device(Handle device, Handle parent) {
    int major = 0;
    int minor = 0;
    TRY(require("nvmlDeviceGetCudaComputeCapability", parent, &major, &minor));
    Memory memory;
    call("nvmlDeviceGetMemoryInfo", device, &memory);
    Fields gpu;
    gpu.add("name", text_of("nvmlDeviceGetName", parent))
        .add("uuid", text_of("nvmlDeviceGetUUID", device))
        .add_number("arch", major * 10 + minor)
        .add_number("memory", static_cast<int64_t>(memory.total));
    if (unsigned number = 0; call("nvmlDeviceGetMinorNumber", parent, &number) == kSuccess) {
      gpu.add_number("device", number);
    }
    gpu.add_number("used", static_cast<int64_t>(memory.used));
    if (std::array<unsigned, 2> rates{};
        call("nvmlDeviceGetUtilizationRates", device, rates.data()) == kSuccess)
      gpu.add_number("busy", rates[0]);
    answer_.add("gpu", gpu.encode());
    return {};
  }

  const FindFunction& find_;
  Fields answer_;
};

// Without the ".1" it may be the toolkit's stub.
void* find_in_library(const char* name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  return library == nullptr ? nullptr : dlsym(library, name);
}

}  // namespace

Result<Driver> decode_driver(const std::string& encoded) {
  constexpr std::string_view what = "NVML's answer";
  const Fields answer = TRY(Fields::decode(encoded, what));
  Driver driver{answer.get("version"), answer.number("cuda")};
  for (const auto& one : answer.all("gpu")) {
    const Fields gpu = TRY(Fields::decode(one, what));
    GpuModel model{gpu.get("name"), TRY(parse_arch(gpu.get("arch"))),
                   static_cast<uint64_t>(gpu.number("memory"))};
    driver.gpus.push_back({std::move(model), gpu.get("uuid"), gpu.number("device", -1),
                           static_cast<uint64_t>(gpu.number("used")), gpu.number("busy", -1)});
  }
  return driver;
}

Result<Driver> read_driver(const FindFunction& find, Milliseconds limit) {
  const auto work = [&] {
    // NVML prints its complaints, and a child that hangs must not hold the job's output open.
    silence(STDOUT_FILENO);
    silence(STDERR_FILENO);
    return Nvml(find).answer();
  };
  return decode_driver(TRY(run_forked(work, limit)));
}

Result<Driver> ask_nvml() { return read_driver(find_in_library, kDriverLimit); }

Result<std::string> poll_nvml() {
  static const FindFunction find = find_in_library;
  // NVML counts its users, and this one never leaves.
  static const Result<> opened = Nvml(find).open();
  return opened.and_then([] { return Nvml(find).answer(); });
}

}  // namespace stagehand
