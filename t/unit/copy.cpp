#include "copy/copy.hpp"

#include <unistd.h>

#include "harness.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"

using namespace stagehand;

namespace {

CopyReport copy_tree(const TempDir& tree, CopyOptions options = {}) {
  options.threads = 8;
  Listing listing = list_routes({{tree.path("from"), tree.path("to")}}, nullptr, 8);
  must(listing.problems.result());
  Meter meter;
  return copy_listing(listing, options, meter);
}

std::string survey(const std::string& path) {
  return must(output_of(
      {{"sh", "-c",
        "cd \"$0\" && { find . -printf '%P %y %m %T@ %l\\0'; find . -type f -printf '%P %n\\0' "
        "-exec md5sum -z {} +; } | sort -z",
        path}}));
}

void make_random_tree(const TempDir& tree, Random& random) {
  Strings directories{"from"};
  Strings files{tree.write("from/first", "x")};
  for (size_t count = random.below(60); count > 0; --count) {
    const std::string name =
        join_path(random.pick(directories), text("{}{}", count, random.name()));
    const size_t kind = random.below(10);
    if (kind < 2) {
      must(Dir::make(tree.path(name), 0750));
      directories.push_back(name);
    } else if (kind == 2) {
      EXPECT_EQ(symlink(random.name().c_str(), tree.path(name).c_str()), 0);
    } else if (kind == 3) {
      EXPECT_EQ(link(random.pick(files).c_str(), tree.path(name).c_str()), 0);
    } else {
      files.push_back(tree.write(name, random.word("xyz", 0, kind == 4 ? 1'500'000 : 5000)));
      chmod(files.back().c_str(), 0400 | random.below(01000));
    }
  }
}

}  // namespace

TEST(a_mode_that_is_set_between_the_listing_and_the_copy_arrives) {
  const TempDir tree;
  const std::string file = tree.write("from/secret", "x");
  chmod(file.c_str(), 0644);
  Listing listing = list_routes({{tree.path("from"), tree.path("to")}}, nullptr, 1);
  chmod(file.c_str(), 0750);
  CopyOptions options;
  options.rights = [](const Folder&) { return Rights{}; };
  Meter meter;
  must(copy_listing(listing, options, meter).problems.result());
  EXPECT_EQ(must(info_of(tree.path("to/secret"))).permissions(), 0750U);
}

TEST(any_tree_is_copied_faithfully_at_every_safety) {
  Random random;
  for (int round = 0; round < 12; ++round) {
    const TempDir tree;
    make_random_tree(tree, random);
    const CopyReport report = copy_tree(tree, {.safety = static_cast<Safety>(round % 3)});
    must(report.problems.result());
    EXPECT_EQ(report.copied.files, tree.files("from").size());
    EXPECT_EQ(survey(tree.path("to")), survey(tree.path("from")));
  }
}

TEST(a_sparse_file_stays_sparse) {
  const TempDir tree;
  EXPECT_EQ(truncate(tree.write("from/hole", "start").c_str(), 1LL << 36), 0);
  must(copy_tree(tree).problems.result());
  struct stat copy{};
  EXPECT_EQ(stat(tree.path("to/hole").c_str(), &copy), 0);
  EXPECT_EQ(copy.st_size, 1LL << 36);
  EXPECT(copy.st_blocks < 100);
}

TEST(a_fifo_is_skipped_and_not_waited_on) {
  const TempDir tree;
  tree.write("from/file", "x");
  EXPECT_EQ(mkfifo(tree.path("from/pipe").c_str(), 0600), 0);
  EXPECT_EQ(list_routes({{tree.path("from"), tree.path("to")}}, nullptr, 2).special,
            Strings{tree.path("from/pipe")});
  must(copy_tree(tree).problems.result());
  EXPECT_EQ(tree.files("to"), Strings{"file"});
}

TEST(a_tree_deeper_than_any_path_is_copied_and_removed) {
  const TempDir tree;
  std::string deep;
  for (int depth = 0; depth < 1200; ++depth) deep += "/level";
  must(must(Dir::make(tree.path("from" + deep))).make_link("bottom", "target"));
  must(copy_tree(tree, {.safety = Safety::whole}).problems.result());
  EXPECT_EQ(must(must(Dir::open(tree.path("to" + deep))).read_link("bottom")), "target");
  must(remove_contents(must(Dir::open(tree.path()))));
  EXPECT(must(must(Dir::open(tree.path())).names()).empty());
}

TEST(files_move_into_a_directory_that_someone_else_made_first) {
  const TempDir tree;
  for (int i = 0; i < 20; ++i) tree.write(text("from/sub/{}", i), "ours");
  EXPECT_EQ(symlink("x", tree.path("from/link").c_str()), 0);
  CopyOptions options;
  options.relink = [&](const Folder&, const std::string& target) {  // while "to" is still hidden
    tree.write("to/sub/theirs", "theirs");
    return target;
  };
  must(copy_tree(tree, options).problems.result());
  EXPECT_EQ(tree.files("to").size(), 22);
  EXPECT_EQ(tree.files().size(), 43);
}

TEST(a_stopped_copy_leaves_no_part_of_a_file) {
  const TempDir tree;
  tree.write("from/big", std::string(3 << 20, 'x'));
  tree.write("to/big", "old");
  std::atomic<bool> stop = false;
  CopyOptions options;
  options.must_be_still = [&](const Folder&, const Entry&) { return stop.exchange(true); };
  Listing listing = list_routes({{tree.path("from"), tree.path("to")}}, nullptr, 1);
  Meter meter(&stop);
  EXPECT_ERROR(copy_listing(listing, options, meter).problems.result(), "interrupted");
  EXPECT_EQ(tree.files("to"), Strings{"big"});
  EXPECT_EQ(tree.read("to/big"), "old");
}

TEST(overlapping_routes_are_no_error_but_two_files_with_one_name_are) {
  const TempDir tree;
  tree.write("a/x", "1");
  tree.write("b/x", "2");
  Listing same = list_routes({{tree.path("a"), "/to"}, {tree.path("a/x"), "/to/x"}}, nullptr, 1);
  must(drop_repeats(same));
  EXPECT_EQ(same.totals().files, 1);
  Listing different =
      list_routes({{tree.path("a"), "/to"}, {tree.path("b/x"), "/to/x"}}, nullptr, 1);
  EXPECT_ERROR(drop_repeats(different), "would both be copied to /to/x");
}

TEST(removal_follows_no_link) {
  const TempDir tree;
  tree.write("keep/file", "x");
  tree.write("scratch/sub/file", "x");
  EXPECT_EQ(symlink("../../keep", tree.path("scratch/sub/out").c_str()), 0);
  chmod(tree.path("scratch/sub").c_str(), 0);
  must(remove_tree(must(Dir::open(tree.path())), "scratch"));
  EXPECT_EQ(tree.files(), Strings{"keep/file"});
}
