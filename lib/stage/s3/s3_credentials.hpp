// Turning whatever credentials a user has for S3 into rclone's settings.
#pragma once

#include "sys/environment.hpp"

namespace stagehand {

// The job's variables that rclone may need.
void copy_s3_variables(const Environment& job, Environment& into);

// The environment for rclone, whose remote "s3:" then reaches the user's buckets. The first of
// these counts: a remote of that name in rclone's own settings; AWS_* or RCLONE_S3_* variables;
// ~/.s3cfg; ~/.aws; none, for public buckets.
Environment rclone_environment(const Environment& job);

}  // namespace stagehand
