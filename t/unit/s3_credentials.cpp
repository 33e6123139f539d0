#include "stage/s3/s3_credentials.hpp"

#include "harness.hpp"

using namespace stagehand;

TEST(an_s3cfg_from_windows_with_a_long_token_is_read_whole) {
  const TempDir home;
  const std::string token = Random().word("abc+/=", 1000, 1000);
  home.write(".s3cfg",
             "\xef\xbb\xbf[default]\r\n# a remark\r\n  access_key = A\r\n  Secret_Key=B\r\n"
             "access_token = " +
                 token + "\r\n[other]\r\naccess_key = C\r\n");
  const Environment settings = rclone_environment(Environment(Strings{"HOME=" + home.path()}));
  EXPECT_EQ(settings.get("RCLONE_S3_ACCESS_KEY_ID"), "A");
  EXPECT_EQ(settings.get("RCLONE_S3_SECRET_ACCESS_KEY"), "B");
  EXPECT_EQ(settings.get("RCLONE_S3_SESSION_TOKEN"), token);
}
