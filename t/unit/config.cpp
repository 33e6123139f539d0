#include "config/config.hpp"

#include "harness.hpp"
#include "slurm/plugstack.hpp"

using namespace stagehand;

namespace {
Result<Config> parse(std::string_view contents) { return parse_config(contents, "site.yaml"); }
}  // namespace

TEST(an_empty_or_missing_file_gives_the_defaults) {
  for (const Config& config :
       {must(parse("")), must(parse("# nothing\n---\n")), must(parse("scratch:\n")),
        must(load_config("/nonexistent/stagehand.yaml"))}) {
    EXPECT_EQ(config.scratch.roots, Strings{"/scr", "$TMPDIR"});
    EXPECT_EQ(config.scratch.least_hold().count(), 7 * 86400);
    EXPECT(!config.scratch.keep_held);
    EXPECT_EQ(config.transfer.slots, 20);
    EXPECT_EQ(config.cache_size.of(1000), 500);
  }
}

TEST(a_file_saved_on_windows_reads_like_a_clean_one) {
  const Config config =
      must(parse("\xef\xbb\xbfScratch:\r\n  Roots: [/local/, '${TMPDIR}']\r\n  always: Yes\r\n"
                 "transfer:\r\n  large: 4gb\r\n  epilog_limit: 4:00:00\r\n  threads: AUTO\r\n"));
  EXPECT_EQ(config.scratch.roots, Strings{"/local", "$TMPDIR"});
  EXPECT(config.scratch.always);
  EXPECT_EQ(config.transfer.large, 4 * kGibibyte);
  EXPECT_EQ(config.transfer.epilog_limit.count(), 14400);
}

TEST(shared_roots_are_plain_absolute_paths) {
  EXPECT_EQ(must(parse("stage: {shared: /apps/, sealed: [/db, /data sets]}")).stage.all_shared(),
            Strings{"/apps", "/db", "/data sets"});
  EXPECT(must(parse("stage: {shared: none, sealed: []}")).stage.all_shared().empty());
  EXPECT_ERROR(parse("stage: {shared: [apps]}"), "stage.shared: 'apps' is not an absolute path");
  EXPECT_EQ(must(parse("stage:\n  shared: /a, /b")).stage.shared, Strings{"/a", "/b"});
  for (const char* typed : {"[/a /b]", "/a:/b", "/projects/*", "/a/../etc"})
    EXPECT_ERROR(parse(text("stage:\n  sealed: {}", typed)), "is not one plain path");
}

TEST(an_error_gives_the_file_the_line_and_the_cause) {
  EXPECT_ERROR(parse("scratch:\n  rots: [/a]\n"),
               "site.yaml:2: scratch.rots: unknown key; did you mean 'roots'?");
  EXPECT_ERROR(parse("\n\ntransfer:\n  large: big\n"),
               "site.yaml:4: transfer.large: 'big' is not a size");
  EXPECT_ERROR(parse("scratch:\n  roots: [scr]\n"),
               "site.yaml:2: scratch.roots: 'scr' is not an absolute path");
  EXPECT_ERROR(parse("scratch:\n  roots: [/scr/%u]\n"), "% field");
  EXPECT_ERROR(parse("scratch:\n\talways: true\n"), "indented with a tab");
  EXPECT_ERROR(parse("gpu: {check: warn}\ngpu: {check: off}\n"), "site.yaml:2: 'gpu' is set twice");
  EXPECT_ERROR(parse("scratch: yes\n"), "site.yaml:1: scratch: expected");
  EXPECT_ERROR(parse("gpu:\n  check: \xe9\n"), "site.yaml:2:");
}

TEST(a_value_that_is_absurd_without_a_unit_is_refused_with_its_likely_spelling) {
  for (const auto& [typed, likely] : std::map<std::string, std::string>{
           {"policy: {memory: {max_per_node: 230}}", "230G"},
           {"policy: {partitions: {a: {memory: {default: 1.5}}}}", "1.5G"},
           {"policy: {by_qos: {long: {time: {max: 48}}}}", "48h"},
           {"policy: {interactive: {max_time: '8:00'}}", "8:00:00"},
           {"policy: {time: {default: '00:30'}}", "00:30:00"},
           {"policy: {time: {max: 2.5}}", "2.5h"},
           {"policy: {time: {max: '120:00'}}", "120:00:00"},
           {"scratch: {keep_held: 72:00}", "72:00:00"},
           {"cache: {max_size: 500}", "500G"},
           {"transfer: {slot_wait: 600}", "600s"}}) {
    EXPECT_ERROR(parse_typed_config(typed, "site.yaml"), "write " + likely);
    EXPECT(parse(typed).has_value());  // as a node or the audit has stored it
  }
  for (const char* typed : {"memory: {max_per_node: 230000}", "memory: {max_per_node: 230M}",
                            "time: {max: 1440, default: 30}", "time: {max: 48min}"})
    EXPECT(parse_typed_config(text("policy: {{{}}}", typed), "site.yaml").has_value());
}

TEST(held_results_are_kept_for_ever_on_request_or_for_a_stored_time_that_is_ambiguous) {
  for (const char* typed : {"never", "Never", "72:00"})
    EXPECT(must(parse(text("scratch: {{keep_held: {}}}", typed))).scratch.keep_held == kForever);
}

TEST(a_file_that_would_take_long_to_read_is_refused) {
  EXPECT_ERROR(parse("a: " + std::string(100'000, '[')), "nested more than");
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 30; ++i)
    laughs += text("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_ERROR(parse(laughs), "more than 100000 values");
}

TEST(the_program_finds_the_file_that_plugstack_names) {
  const TempDir etc;
  Environment environment;
  environment.set("SLURM_CONF", etc.write("slurm.conf", "ClusterName=x\n"));
  EXPECT_EQ(config_path(environment), etc.path("stagehand.yaml"));
  etc.write("plugstack.conf",
            "# required stagehand.so config=/old\ninclude plugstack.conf.d/*.conf\n");
  etc.write("plugstack.conf.d/a.conf", "required /lib/stagehand.so config=/site.yaml\r\n");
  EXPECT_EQ(config_path(environment), "/site.yaml");
  environment.set("STAGEHAND_CONFIG", "/mine.yaml");
  EXPECT_EQ(config_path(environment), "/mine.yaml");
}
