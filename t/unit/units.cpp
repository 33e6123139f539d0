#include "sys/units.hpp"

#include "harness.hpp"

using namespace stagehand;

TEST(sizes_read_as_people_type_them) {
  for (const char* typed : {"4G", "4g", "4gb", "4GB", "4 GiB", "4096", "4096M", " 4G\r"}) {
    EXPECT_EQ(must(parse_size(typed)), 4 * kGibibyte);
  }
  EXPECT_EQ(must(parse_size("1.5T")), 1536 * kGibibyte);
  EXPECT_EQ(must(parse_size("512B")), 512);
}

TEST(a_bad_size_is_refused) {
  for (const char* typed : {"", "G", "-1G", "4X", "4bb", "1,5G", "1.2.3", "1e3", "nan"}) {
    EXPECT_ERROR(parse_size(typed), "is not a size");
  }
  EXPECT_ERROR(parse_size("99999999999999P"), "too large");
}

TEST(times_read_as_people_and_slurm_type_them) {
  const std::vector<std::pair<const char*, int>> known{
      {"90s", 90},           {"15m", 900},      {"24H", 86400},   {"7d", 604800},
      {"1h30m", 5400},       {"2 hours", 7200}, {"30", 1800},     {"4:30", 270},
      {"4:00:00", 14400},    {"1:0:0", 3600},   {"3-00", 259200}, {"1-2:30", 95400},
      {"3-00:00:00", 259200}};
  for (const auto& [typed, seconds] : known) EXPECT_EQ(must(parse_time(typed)).count(), seconds);
  for (const char* typed : {"", "soon", "-5", "1:2:3:4", "1:2-3", "5x", "1h30", "4:"}) {
    EXPECT_ERROR(parse_time(typed), "is not a time");
  }
}

TEST(a_formatted_time_reads_back) {
  Random random;
  for (int i = 0; i < 1000; ++i) {
    const Seconds time(random.below(10'000'000));
    EXPECT_EQ(must(parse_time(format_time(time))).count(), time.count());
  }
}

TEST(sizes_are_shown_in_the_largest_unit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536 * kKibibyte), "1.5 MiB");
  EXPECT_EQ(format_size(kGibibyte - 1), "1.0 GiB");
}
