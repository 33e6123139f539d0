// The C++'s half of t/vectors.tsv.
#include <algorithm>

#include "gpu/node/gres.hpp"
#include "harness.hpp"
#include "plan/plan.hpp"
#include "slurm/hostlist.hpp"
#include "sys/fd.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

std::string meaning_of(const std::string& kind, const std::string& typed) {
  if (kind == "gpus") return std::to_string(gpu_types(parse_gres(typed)).size());
  if (kind == "minutes") return std::to_string(parse_time(typed).value_or(0s).count() / 60);
  if (kind == "scratch")
    return std::to_string(decode_plan(typed).value_or(Plan{}).scratch_size / kMebibyte);
  Strings names;
  if (Plan plan; kind == "archs" && apply_option(plan, "gpu-arch", typed)) {
    for (const Arch arch : plan.gpu_archs) names.push_back(arch.name());
  } else {
    names = expand_hostlist(typed);
    std::ranges::sort(names);
  }
  return join(names, " ");
}

TEST(the_vectors_mean_what_they_do_in_lua) {
  const Strings lines =
      split(read_file(Environment::of_process().get("STAGEHAND_VECTORS")).value_or(""), "\n");
  EXPECT(lines.size() > 20);
  for (const auto& line : lines) {
    if (const Strings fields = split(line, "\t"); fields.size() == 3)
      EXPECT_EQ(meaning_of(fields[0], fields[1]), fields[2]);
  }
}

}  // namespace
}  // namespace stagehand
