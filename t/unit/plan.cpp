#include "plan/plan.hpp"

#include "harness.hpp"
#include "plan/glob.hpp"
#include "plan/placeholders.hpp"
#include "plan/script.hpp"
#include "sys/fields.hpp"

using namespace stagehand;

namespace {

Result<> try_option(std::string_view name, std::string_view value) {
  Plan plan;
  return apply_option(plan, name, value);
}

Result<std::string> fill(std::string_view pattern) {
  const Environment job(Strings{"HOME=/home/a", "SLURM_JOB_ID=42", "SLURM_ARRAY_JOB_ID=40",
                                "SLURM_ARRAY_TASK_ID=2", "SLURM_JOB_NAME=my*job",
                                "SLURM_JOB_USER=a", "SLURMD_NODENAME=n1", "DATA=/d,x", "EMPTY="});
  return fill_placeholders(pattern, job).map(unescape_pattern);
}

}  // namespace

TEST(a_list_splits_at_plain_commas_and_colons_only) {
  const std::vector<Spec> wanted{
      {"*.{in,top}"}, {"a\\,b\\:c", "d/"}, {"[[:digit:]]", "", {"optional"}}};
  EXPECT(must(parse_specs("*.{in,top}, a\\,b\\:c:d/,[[:digit:]]::Optional", Direction::in)) ==
         wanted);
}

TEST(a_malformed_option_is_refused_with_its_cause) {
  EXPECT_ERROR(try_option("stage-in", ""), "needs at least one path");
  EXPECT_ERROR(try_option("stage-in", "a,,b"), "empty entry");
  EXPECT_ERROR(try_option("stage-in", ":b"), "source is empty");
  EXPECT_ERROR(try_option("stage-in", "a:b:required"), "unknown flag 'required'");
  EXPECT_ERROR(try_option("stage-in", "a:optional"), "write a::optional");
  EXPECT_ERROR(try_option("stage-in", "a:b:optional:c"), "too many colons");
  EXPECT_ERROR(try_option("stage-in", "a:x/../../b"), "outside the scratch");
  EXPECT_ERROR(try_option("stage-in", "a:*.b"), "cannot be a pattern");
  EXPECT_ERROR(try_option("stage-in", "a\\"), "backslash");
  EXPECT_ERROR(try_option("stage-in", "${A:-b}"), "${NAME}");
  EXPECT_ERROR(try_option("stage-in", "https://host/a"), "https:// is not supported");
  EXPECT_ERROR(try_option("stage-out", "{a,/etc}"), "outside the scratch");
  EXPECT_ERROR(try_option("stage-out", "~/a"), "outside the scratch");
  EXPECT_ERROR(try_option("stage-out", "a,none"), "cannot be combined");
  EXPECT_ERROR(try_option("stage-scratch", "lots"), "--stage-scratch='lots': 'lots' is not a size");
  EXPECT_ERROR(try_option("stage-in", std::string(kLongestPlan + 1, 'a')), "limit of 64 KiB");
}

TEST(inputs_choose_the_mode_unless_it_is_given) {
  Plan plan;
  must(apply_option(plan, "stage-out", "a"));
  EXPECT(plan.scratch && !plan.starts_in_scratch());
  must(apply_option(plan, "stage-in", "b"));
  EXPECT(plan.starts_in_scratch());
  must(apply_option(plan, "stage-chdir", "No"));
  EXPECT(!plan.starts_in_scratch());
}

TEST(a_plan_keeps_whether_its_job_needs_a_scratch) {
  const auto needs = [](std::initializer_list<std::pair<const char*, const char*>> typed) {
    Plan plan;
    for (const auto& [name, value] : typed) must(apply_option(plan, name, value));
    const std::string encoded = must(encode_plan(plan));
    EXPECT(encoded.starts_with("1;stage-scratch="));
    return must(decode_plan(encoded)).needs_scratch();
  };
  EXPECT(
      !needs({{"stage", ""}, {"stage-checkpoint", "a"}, {"stage-data", "d"}, {"stage-env", ""}}));
  EXPECT(needs({{"stage", ""}, {"stage-scratch", ""}}));
  EXPECT(needs({{"stage-data", "d"}, {"stage-in", "a"}}));
  EXPECT(needs({{"stage-exclude", "a"}}));
}

TEST(the_environment_gives_options_too) {
  Plan plan;
  must(apply_environment(
      plan, Environment(Strings{"STAGEHAND_STAGE_SCRATCH=no", "STAGEHAND_STAGE_IN="})));
  EXPECT(plan.empty());
  must(apply_environment(
      plan, Environment(Strings{"STAGEHAND_STAGE_SCRATCH=1", "STAGEHAND_GPU_ARCH=7.0;8.0+PTX"})));
  EXPECT_EQ(must(encode_plan(plan)),
            "1;stage-scratch=;stage-scratch=;gpu-arch=sm_70;gpu-arch=sm_80;gpu-arch=compute_80");
  EXPECT_ERROR(apply_environment(plan, Environment(Strings{"STAGEHAND_STAGE_CHDIR=x"})),
               "$STAGEHAND_STAGE_CHDIR");
}

TEST(placeholders_are_filled_as_text) {
  EXPECT_EQ(must(fill("~/%u/%A_%3a/%j.%N")), "/home/a/a/40_002/42.n1");
  EXPECT_EQ(must(fill("${DATA}y/100%%/50%/\\$HOME/\\%j/a$EMPTY")), "/d,xy/100%/50%/$HOME/%j/a");
  EXPECT_ERROR(fill("$NOPE/x"), "$NOPE is not set");
  EXPECT_ERROR(fill("$EMPTY/x"), "$EMPTY is empty");
  EXPECT(must(Glob::compile(
                  must(fill_placeholders("%x", Environment(Strings{"SLURM_JOB_NAME={a,b}*"})))))
             .is_literal());
}

TEST(a_scripts_directives_are_read_as_sbatch_reads_them) {
  const Strings words = script_directives(
      "#!/bin/bash\r\n#SBATCH -D 'a b' --stage-in=x # why\r\n\r\n#SBATCH\t--stage-in "
      "y\r\nls\r\n#SBATCH -Dlate\r\n");
  EXPECT_EQ(option_values(words, "stage-in"), Strings{"x", "y"});
  EXPECT_EQ(option_value(words, "chdir", 'D'), "a b");
}

TEST(any_escaped_name_survives_the_grammar) {
  Random random;
  for (int i = 0; i < 2000; ++i) {
    const std::vector<Spec> specs{
        {escape_pattern(random.name()), escape_pattern(random.name()), {"optional"}},
        {escape_pattern(random.name())}};
    EXPECT(must(parse_specs(specs[0].typed() + "," + specs[1].typed(), Direction::in)) == specs);
  }
}

TEST(whatever_is_accepted_decodes_to_the_same_plan) {
  Random random;
  const Strings pieces{"a",          "b/",         ",",    ":",   "\\",    "{",    "}",
                       "*",          "$X",         "%j",   " ",   "..",    "/",    "none",
                       "::optional", "::required", "4G",   "yes", "sm_80", "warn", ";",
                       "=",          "\n",         "\xff", "~",   "[[:",   ":]]"};
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    Plan plan;
    for (int i = 0; i < 6; ++i) {
      std::string value;
      for (size_t n = 1 + random.below(4); n > 0; --n) value += random.pick(pieces);
      Plan changed = plan;
      if (!apply_option(changed, options()[random.below(options().size())].name, value)) continue;
      plan = changed;
      ++accepted;
    }
    const std::string encoded = must(encode_plan(plan));
    EXPECT(encoded.find_first_of(" \n,'\"\\$") == std::string::npos);
    ck_assert_msg(must(decode_plan(encoded)) == plan, "%s", encoded.c_str());
  }
  EXPECT(accepted > 2000);
}

TEST(the_braces_of_a_whole_plan_are_limited) {
  std::string list = "x";
  std::string encoded = "1";
  for (int i = 0; i < 1000; ++i) {
    list += text(",{}{{1..9999}}", i);
    encoded += text(";stage-in={}%7B1..9999%7D", i);
  }
  EXPECT_ERROR(try_option("stage-in", list), "more than 100000 names");
  EXPECT_ERROR(decode_plan(encoded), "more than 100000 names");
}

TEST(a_forged_plan_is_validated_like_options) {
  EXPECT_ERROR(decode_plan("1;stage-in=a:/etc/x"), "outside the scratch");
  EXPECT_ERROR(decode_plan("1;stage-in=a%00b"), "NUL");
  EXPECT_ERROR(decode_plan("1;stage-in=%4"), "damaged");
  EXPECT_ERROR(decode_plan("1;run=x"), "unknown option");
  EXPECT_ERROR(decode_plan("stage-in=a"), "no format version");
  EXPECT_ERROR(decode_plan("2;stage-in=a"), "needs a later stagehand");
}
