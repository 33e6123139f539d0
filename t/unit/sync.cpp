// The index, and the decisions that are taken from it.
#include <sys/stat.h>

#include "copy/marker_order.hpp"
#include "harness.hpp"
#include "sync/index.hpp"
#include "sync/reconcile.hpp"
#include "sync/scan.hpp"

using namespace stagehand;

namespace {

// A letter for each remote change: absent, same, mode, touched, grew, changed, created, older, gone
// and unknown. A conflict has a capital.
std::string decisions(Change local, const Rule& rule) {
  // nothing, hold, send, send keeping the older, append, merge, attributes, rename, keep both,
  // pull, drop, remove, remove keeping the older, forget
  constexpr std::string_view letters = ".hskamtnbpdrqf";
  std::string row;
  for (const Change remote :
       {Change::absent, Change::same, Change::mode, Change::touched, Change::grew, Change::changed,
        Change::created, Change::older, Change::gone, Change::unknown}) {
    const Decision decision = reconcile(local, remote, rule);
    const char letter = letters.at(static_cast<size_t>(decision.action));
    row += decision.is_conflict ? static_cast<char>(toupper(letter)) : letter;
  }
  return row;
}

void expect_table(const Rule& rule, const std::vector<std::pair<Change, std::string>>& table) {
  for (const auto& [local, wanted] : table) EXPECT_EQ(decisions(local, rule), wanted);
}

Strings names_below(const Index& index, std::string_view top) {
  Strings names;
  index.for_each(top, [&](const IndexEntry& entry) { names.push_back(entry.name); });
  return names;
}

}  // namespace

TEST(results_are_sent_and_merged_and_never_overwrite_anothers) {
  expect_table({.resends = true, .merges = true}, {{Change::absent, ".........h"},
                                                   {Change::same, "s....bbbsh"},
                                                   {Change::mode, "stttttttsh"},
                                                   {Change::touched, "sttttbbksh"},
                                                   {Change::grew, "saaambbksh"},
                                                   {Change::changed, "ssssbbbksh"},
                                                   {Change::created, "ssssbbbksh"},
                                                   {Change::gone, ".........h"},
                                                   {Change::unknown, "hhhhhhhhhh"}});
  expect_table({.fails_on_both = true, .replaces = true},
               {{Change::same, ".........h"}, {Change::grew, "saaaBBBssh"}});
}

TEST(in_a_copy_whatever_both_ends_have_done_is_a_conflict) {
  expect_table({.pulls = true, .deletes = true, .is_exclusive = true, .merges = true},
               {{Change::absent, ".ppppppp.h"},
                {Change::same, "d.ppppppdh"},
                {Change::mode, "stttttttsh"},
                {Change::renamed, "SnnnnnnnSh"},
                {Change::touched, "stttBBBBsh"},
                {Change::grew, "saaaBBBBsh"},
                {Change::changed, "ssssBBBBsh"},
                {Change::created, "ssssBBBBsh"},
                {Change::gone, "frrffffffh"}});
}

TEST(in_cached_data_the_first_version_stays_and_no_clash_is_a_conflict) {
  expect_table({.deletes = true, .keeps_first = true},
               {{Change::changed, "ssssbbbbsh"}, {Change::gone, "frrffffffh"}});
}

TEST(after_a_full_disk_no_remote_version_is_given_up) {
  expect_table({.deletes = true, .replaces = true, .keeps_older = true},
               {{Change::grew, "saaabbbksh"},
                {Change::changed, "skkkbbbksh"},
                {Change::gone, "fqqffffffh"}});
}

TEST(an_index_gives_back_the_last_entry_of_each_key) {
  const TempDir work;
  Random random;
  Index writer(work.path("index"));
  Index reader(work.path("index"));
  must(writer.create());
  std::map<std::pair<std::string, std::string>, IndexEntry> model;
  for (int i = 0; i < 3000; ++i) {
    IndexEntry entry{.name = random.word("a/.\n\xff", 0, 3),
                     .path = random.word("p", 0, 1),
                     .landed = random.name()};
    IndexEntry::numbers(entry, [&]<class T>(T& number) {
      number = static_cast<T>(random.below(SIZE_MAX) >> random.below(64));
    });
    writer.put(entry);
    model[{entry.name, entry.path}] = entry;
    if (random.below(200) > 0) continue;
    must(random.below(2) == 0 ? writer.flush() : writer.compact(true));
    must(reader.load());
    for (const auto& [key, wanted] : model) EXPECT(reader.find(key.first, key.second) == wanted);
    EXPECT_EQ(names_below(reader, "").size(), model.size());
  }
  EXPECT(work.read("index").size() < 2000 * 100);
}

TEST(the_entries_below_a_name_leave_out_its_namesakes) {
  const TempDir work;
  Index index(work.path("index"));
  must(index.create());
  for (const char* name : {"d/x", "d.bak", "d", "d/e/y", "d0", "c"}) index.put({name});
  must(index.load());
  EXPECT_EQ(names_below(index, "d"), (Strings{"d", "d/e/y", "d/x"}));
}

TEST(an_index_that_is_missing_short_or_damaged_is_never_taken_for_an_empty_one) {
  const TempDir work;
  const std::string path = work.path("index");
  EXPECT_ERROR(Index(path).load(), "No such file");
  Index index(path);
  must(index.create());
  for (const char* name : {"a", "b"}) index.put({.name = name, .flags = IndexEntry::kDisposable});
  must(index.flush());
  const std::string whole = work.read("index");
  for (size_t at = 0; at < whole.size(); ++at) {
    work.write("index", whole.substr(0, at));
    EXPECT_ERROR(Index(path).load(), "damaged");
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 0x40);
    work.write("index", flipped);
    EXPECT(!Index(path).load());
  }
  // A writer that was killed has left bytes past the length in the header.
  work.write("index", whole + "half a rec");
  index.put({"c"});
  must(index.load());
  EXPECT_EQ(names_below(index, ""), (Strings{"a", "b", "c"}));
}

TEST(a_power_cut_may_take_the_last_entries) {
  const TempDir work;
  Index index(work.path("index"));
  must(index.create());
  for (const char* name : {"a", "b"}) index.put({name});
  must(index.flush());
  const std::string whole = work.read("index");
  const std::string path = work.write("index", whole.substr(0, whole.size() - 3));
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  utimensat(AT_FDCWD, path.c_str(), long_ago.data(), 0);
  for (int loads = 0; loads < 2; ++loads) {
    Index later(path);
    must(later.load());
    EXPECT_EQ(names_below(later, ""), Strings{"a"});
  }
}

IndexEntry entry_of_sent(const std::string& path, std::string_view contents) {
  return {.name = "f",
          .local = {.size = contents.size(), .modified = 1, .changed = 1, .mode = S_IFREG},
          .remote = Stamp::of(must(info_of(path))),
          .sum = checksum_of(contents, 0),
          .flags = IndexEntry::kSummed};
}

TEST(a_remote_file_is_compared_with_its_stamp_and_then_with_what_was_sent) {
  const TempDir origin;
  const std::string path = origin.write("f", "one\n");
  const IndexEntry entry = entry_of_sent(path, "one\n");
  const auto change = [&](int64_t later) {
    FileInfo now = must(info_of(path));
    now.modified = entry.remote.modified + later;
    now.changed = entry.remote.changed + 1;
    return remote_change(entry, path, now);
  };
  EXPECT(remote_change(entry, path, look_at_remote(path)) == Change::same);
  EXPECT(change(0) == Change::mode && change(1) == Change::touched);
  origin.write("f", "two\n");
  EXPECT(change(0) == Change::changed);
  origin.write("f", "one\ntwo\n");
  EXPECT(change(1) == Change::grew);
  EXPECT(remote_change(entry, path, std::nullopt) == Change::gone);
  EXPECT(remote_change(entry, path, cannot("read", path, EIO)) == Change::unknown);
}

TEST(an_append_that_was_cut_short_is_told_from_what_another_has_added) {
  const TempDir origin;
  const std::string path = origin.write("f", "one\n");
  IndexEntry entry = entry_of_sent(path, "one\n");
  entry.set(IndexEntry::kAppending);
  entry.next_size = 4;
  entry.next_sum = checksum_of(std::string_view("two\n"), 0);
  const auto change_to = [&](const char* contents) {
    origin.write("f", contents);
    return remote_change(entry, path, look_at_remote(path));
  };
  EXPECT(change_to("one\ntwo\n") == Change::same);
  EXPECT(change_to("one\nsix\n") == Change::grew);
  EXPECT(change_to("one\ntwo\nsix\n") == Change::grew);
  EXPECT(change_to("six\ntwo\n") == Change::changed);
}

TEST(a_missing_file_holds_back_only_the_smaller_ones_that_came_after_it) {
  MarkerOrder order;
  const auto waits = [&](uint64_t size, int64_t closed) {
    return order.holds_back("", {.size = size, .modified = closed, .changed = closed});
  };
  order.missed({.size = 3, .modified = 20, .changed = 20});
  EXPECT(waits(0, 20) && !waits(0, 19) && !waits(3, 30));
  order.missed({.size = 257, .modified = 10, .changed = 50});
  EXPECT(waits(256, 10) && !waits(256, 9) && !waits(257, 60));
}
