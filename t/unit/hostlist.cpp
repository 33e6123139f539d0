#include "slurm/hostlist.hpp"

#include "harness.hpp"

namespace stagehand {
namespace {

TEST(a_hostlist_keeps_its_order_and_padding) {
  EXPECT_EQ(expand_hostlist("n[08-10,3],login"), Strings{"n08", "n09", "n10", "n3", "login"});
  EXPECT_EQ(expand_hostlist("r[1-2]n[9-10]x"), Strings{"r1n9x", "r1n10x", "r2n9x", "r2n10x"});
}

TEST(a_malformed_or_endless_hostlist_names_nothing) {
  for (const char* list :
       {"n[1-2", "n[]", "n[2-1]", "a,n[x]", "n[0-9223372036854775807]", "n[0-999][0-999]"}) {
    EXPECT_EQ(expand_hostlist(list), Strings{});
  }
}

}  // namespace
}  // namespace stagehand
