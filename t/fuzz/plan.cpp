// Any bytes as a stored plan, and as each option's value. What is accepted must survive encoding.
#include "plan/plan.hpp"

#include "seeds.hpp"

using namespace stagehand;

namespace {

void check_round_trip(const Plan& plan) {
  const auto encoded = encode_plan(plan);
  if (encoded && decode_plan(*encoded).value_or(Plan{}) != plan) abort();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  return test::write_seeds(
      {"1;stage-scratch=4G;stage-in=a%2A:b/:optional;gpu-arch=sm_80;stage-every=1h",
       "*.{in,top},~/$X/%3a:d/:optional", "r{01..12}[[:digit:]]\\,", "8.0+PTX;a100"});
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const auto plan = decode_plan(bytes)) check_round_trip(*plan);
  for (const auto& option : options()) {
    if (Plan plan; apply_option(plan, option.name, bytes)) check_round_trip(plan);
  }
  return 0;
}
