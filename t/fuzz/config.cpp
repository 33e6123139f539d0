// Any bytes as stagehand.yaml. A refusal must say where.
#include "config/config.hpp"

#include "seeds.hpp"

using namespace stagehand;

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  return test::write_seeds(
      {"scratch:\n  roots: [/scr/%n, $TMPDIR]\n  keep_held: 3-00:00:00\n  rescue_dir: /r/%u/%3a\n",
       "transfer: {threads: auto, large: 1.5gb}\ncache: {max_size: 50%}\n",
       "gpu: {types: {x: &a {arch: sm_75, memory: 24G}, y: *a}}\n",
       "policy: {partitions: {p: {accounts: [a], preemptible: yes, time: {max: 4:00:00}}}}\n"});
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto config = parse_config({reinterpret_cast<const char*>(data), size}, "site.yaml");
  if (!config && !config.error().message.starts_with("site.yaml:")) abort();
  return 0;
}
