#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "gpu/node/driver.hpp"
#include "harness.hpp"

namespace stagehand {
namespace {

struct Card {
  int status;
  const char* name;
  const char* uuid;
  int major;
  unsigned long long memory;
  unsigned minor_number;
  Card* instance = nullptr;
};

Card mig{0, "", "MIG-c", 0, 5, 0};
Card cards[] = {{0, "Tesla V100", "GPU-a", 7, 16, 3},
                {4, "another job's", "", 0, 0, 0},
                {0, "NVIDIA A100", "GPU-b", 8, 40, 1, &mig}};

template <class T>
int give(T* place, T value, int status = 0) {
  *place = value;
  return status;
}

const Card& card(void* handle) { return *static_cast<Card*>(handle); }

int give_text(char* place, unsigned length, const char* value) {
  return std::snprintf(place, length, "%s", value) < 0 ? 1 : 0;
}

// NVML as its header describes it.
class FakeNvml {
 public:
  FakeNvml() {
    set("nvmlInit_v2", [] { return 0; });
    set("nvmlSystemGetDriverVersion",
        [](char* to, unsigned n) { return give_text(to, n, "550.54"); });
    set("nvmlSystemGetCudaDriverVersion_v2", [](int* to) { return give(to, 12040); });
    set("nvmlDeviceGetCount_v2", [](unsigned* to) { return give(to, 3U); });
    set("nvmlDeviceGetHandleByIndex_v2",
        [](unsigned i, void** to) { return give<void*>(to, &cards[i], cards[i].status); });
    set("nvmlDeviceGetName",
        [](void* c, char* to, unsigned n) { return give_text(to, n, card(c).name); });
    set("nvmlDeviceGetUUID",
        [](void* c, char* to, unsigned n) { return give_text(to, n, card(c).uuid); });
    set("nvmlDeviceGetCudaComputeCapability", [](void* c, int* major, int* minor) {
      return give(major, card(c).major) + give(minor, 0);
    });
    set("nvmlDeviceGetMemoryInfo",
        [](void* c, unsigned long long* to) { return give(to, card(c).memory); });
    set("nvmlDeviceGetMinorNumber",
        [](void* c, unsigned* to) { return give(to, card(c).minor_number); });
    set("nvmlDeviceGetMigMode", [](void* c, unsigned* to, unsigned*) {
      return card(c).instance != nullptr ? give(to, 1U) : 3;
    });
    set("nvmlDeviceGetMaxMigDeviceCount", [](void*, unsigned* to) { return give(to, 7U); });
    set("nvmlDeviceGetMigDeviceHandleByIndex", [](void* c, unsigned slot, void** to) {
      return slot == 2 ? give<void*>(to, card(c).instance) : 6;
    });
  }

  template <class Function>
  FakeNvml& set(const std::string& name, Function function) {
    functions_[name] = reinterpret_cast<void*>(+function);
    return *this;
  }

  Result<Driver> read(Milliseconds limit = 60s) {
    return read_driver([this](const char* name) { return functions_[name]; }, limit);
  }

 private:
  std::map<std::string, void*> functions_;
};

TEST(the_driver_lists_usable_gpus_and_mig_instances) {
  const Driver driver = must(FakeNvml().read());
  EXPECT_EQ(driver.version, "550.54");
  EXPECT_EQ(driver.cuda, 12040);
  Strings gpus;
  for (const auto& [model, uuid, number, used, busy] : driver.gpus) {
    gpus.push_back(
        text("{} {} {} {} {}", model.name, model.arch()->name(), model.memory, uuid, number));
  }
  EXPECT_EQ(gpus, Strings{"Tesla V100 sm_70 16 GPU-a 3", "NVIDIA A100 sm_80 5 MIG-c 1"});
}

TEST(a_missing_library_or_driver_is_an_error) {
  EXPECT_ERROR(read_driver([](const char*) -> void* { return nullptr; }, 60s), "nvmlInit_v2");
  EXPECT_ERROR(FakeNvml().set("nvmlInit_v2", [] { return 9; }).read(), "NVML error 9");
}

TEST(a_gpu_that_cannot_be_read_spoils_the_list) {
  const auto lost = [](unsigned i, void** to) { return give<void*>(to, cards, i == 1 ? 15 : 0); };
  EXPECT_ERROR(FakeNvml().set("nvmlDeviceGetHandleByIndex_v2", lost).read(), "GPU 1");
}

TEST(a_driver_that_hangs_or_dies_costs_only_the_answer) {
  EXPECT_ERROR(FakeNvml().set("nvmlInit_v2", [] { return pause(); }).read(50ms), "did not finish");
  EXPECT_ERROR(FakeNvml().set("nvmlInit_v2", [] { return raise(SIGKILL); }).read(), "signal 9");
}

}  // namespace
}  // namespace stagehand
