#include "sys/strings.hpp"

#include "harness.hpp"
#include "sys/fields.hpp"
#include "sys/path.hpp"

using namespace stagehand;

TEST(no_name_can_drive_a_terminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b \x9b \xe0\x80\x9b"), "\\xc2\\x9b \\x9b \\xe0\\x80\\x9b");
  EXPECT_EQ(printable("caf\xc3\xa9 \xe2\x82\xac"), "caf\xc3\xa9 \xe2\x82\xac");
}

TEST(fields_carry_any_bytes) {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += static_cast<char>(byte);
  const Fields read = must(Fields::decode(Fields().add("a", all).add("a", "").encode(), "it"));
  EXPECT_EQ(read.all("a"), Strings{all, ""});
}

TEST(paths_are_compared_by_whole_names) {
  EXPECT_EQ(path_below("/scr/1", "/scr/1/a/b"), "a/b");
  EXPECT(!path_below("/scr/1", "/scr/12"));
  EXPECT_EQ(normal_path("a/./b//../../../c/"), "../c");
  EXPECT(leaves_directory("a/../..") && !leaves_directory("..a"));
}
