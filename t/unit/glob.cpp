#include "plan/glob.hpp"

#include <unistd.h>

#include "harness.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

using namespace stagehand;

namespace {
Glob glob(std::string_view pattern) { return must(Glob::compile(pattern)); }
}  // namespace

TEST(braces_expand_as_in_a_shell) {
  EXPECT_EQ(must(expand_braces("a{b,c{d,e},}f")), Strings{"abf", "acdf", "acef", "af"});
  EXPECT_EQ(must(expand_braces("r{08..10}")), Strings{"r08", "r09", "r10"});
  EXPECT(glob("{a}").is_literal() && glob("{a}").matches("{a}"));
  EXPECT_ERROR(expand_braces("a{b,c"), "has no }");
  EXPECT_ERROR(expand_braces("a}"), "has no {");
}

TEST(braces_past_the_limit_are_refused) {
  std::string doubling;
  for (int i = 0; i < 64; ++i) doubling += "{a,b}";
  EXPECT_ERROR(expand_braces(doubling), "more than 10000");
  EXPECT_ERROR(expand_braces("{0..9223372036854775807}"), "more than 10000");
  EXPECT_ERROR(expand_braces(std::string(50'000, '{')), "nested");
}

TEST(wildcards_keep_to_one_name_and_two_stars_do_not) {
  EXPECT(glob("*.in").matches("a.in") && !glob("*.in").matches("d/a.in"));
  EXPECT(glob("**/*.in").matches("a.in") && glob("**/*.in").matches("d/e/a.in"));
  EXPECT(glob("d/[a-c]?").matches("d/b1") && !glob("d/[!a-c]?").matches("d/b1"));
  EXPECT(glob("caf?").matches("caf\xc3\xa9"));
  EXPECT(!glob("*").matches(".hidden") && must(Glob::compile("*", Dots::plain)).matches(".hidden"));
  EXPECT(glob("*.o").matches_anywhere("a/b/c.o") && !glob("b/*.o").matches_anywhere("a/b/c.o"));
}

TEST(a_name_with_brackets_is_found_as_typed) {
  const TempDir tree;
  tree.write("run[1].log", "");
  EXPECT_EQ(must(glob("run[1].log").find(tree.path())), Strings{"run[1].log"});
}

TEST(two_stars_do_not_loop_through_a_link) {
  const TempDir tree;
  tree.write("d/x", "");
  EXPECT_EQ(symlink("..", tree.path("d/up").c_str()), 0);
  EXPECT_EQ(must(glob("**/x").find(tree.path())), Strings{"d/x"});
}

TEST(an_escaped_name_matches_itself_and_nothing_else) {
  Random random;
  for (int i = 0; i < 3000; ++i) {
    const std::string name = random.name();
    const std::string other = random.name();
    const Glob exact = glob(escape_pattern(name));
    EXPECT_EQ(unescape_pattern(escape_pattern(name)), name);
    EXPECT(exact.is_literal() && exact.matches(name));
    EXPECT_EQ(exact.matches(other), name == other);
  }
}

TEST(find_and_matches_agree_with_bash) {
  Random random;
  const TempDir tree;
  for (int i = 0; i < 60; ++i) {
    std::string path = random.pick({"", ".", "f"}) + random.word("ab", 1, 2) + ".x";
    for (size_t depth = random.below(3); depth > 0; --depth)
      path = join_path(random.pick({"a", "b", "ab", ".a"}), path);
    tree.write(path, "");
  }
  for (int i = 0; i < 150; ++i) {
    std::string pattern =
        random.pick({"*", "?", "??", "[ab]*", "{a,f}*", ".*", "*b", "[!a]*"}) + ".x";
    for (size_t depth = random.below(3); depth > 0; --depth) {
      pattern = join_path(random.pick({"*", "**", "a", "{a,b}", "?", "a*"}), pattern);
    }
    const std::string script = text(
        "cd \"$0\"; shopt -s globstar nullglob; for f in {}; do [[ -e $f ]] && echo \"$f\"; done | "
        "LC_ALL=C sort -u",
        pattern);
    const Strings wanted = split(must(output_of({{"bash", "-c", script, tree.path()}})), "\n");
    EXPECT_EQ(must(glob(pattern).find(tree.path())), wanted);
    Strings matched = tree.files();
    std::erase_if(matched, [&](const std::string& path) { return !glob(pattern).matches(path); });
    EXPECT_EQ(matched, wanted);
  }
}
