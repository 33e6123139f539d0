#include "stage/s3/s3_credentials.hpp"

#include <ini.h>

#include <map>

#include "sys/dir.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

using Section = std::map<std::string, std::string>;

// inih, as most systems build it, cuts a line at 200 bytes, and a session token is longer. So a
// long line goes to it as several, each after the first with this mark.
constexpr char kContinued = '\1';
constexpr size_t kPiece = 150;

Section read_section(const std::string& path, std::string_view wanted) {
  std::string folded;
  for (const auto& raw : split(read_file(path).value_or(""), "\r\n")) {
    std::string_view line = trim(raw);
    for (; line.size() > kPiece; line.remove_prefix(kPiece))
      folded += text("{}\n {}", line.substr(0, kPiece), kContinued);
    folded += text("{}\n", line);
  }
  using Sections = std::map<std::string, Section, std::less<>>;
  Sections all;
  ini_parse_string(
      folded.c_str(),
      [](void* into, const char* section, const char* key, const char* value) {
        std::string& stored = (*static_cast<Sections*>(into))[section][lower(key)];
        stored = *value == kContinued ? stored + (value + 1) : value;
        return 1;
      },
      &all);
  return all[std::string(wanted)];
}

bool is_s3_variable(std::string_view name) {
  return name.starts_with("AWS_") || name.starts_with("RCLONE_") ||
         lower(name).ends_with("_proxy") ||
         has({"PATH", "HOME", "XDG_CONFIG_HOME", "S3CMD_CONFIG", "SSL_CERT_FILE", "SSL_CERT_DIR"},
             name);
}

}  // namespace

void copy_s3_variables(const Environment& job, Environment& into) {
  for (const auto& name : job.names()) {
    if (is_s3_variable(name)) into.set(name, job.get(name));
  }
}

Environment rclone_environment(const Environment& job) {
  Environment settings;
  copy_s3_variables(job, settings);
  const auto offer = [&](const std::string& name, const std::string& value) {
    if (!value.empty() && !settings.find(name)) settings.set(name, value);
  };
  // Only a cloud has that service, and elsewhere each call would wait for it.
  offer("AWS_EC2_METADATA_DISABLED", "true");
  // Older releases of rclone refuse to start with the first.
  offer("RCLONE_CA_CERT", job.get("AWS_CA_BUNDLE"));
  settings.unset("AWS_CA_BUNDLE");
  const std::string home = job.get("HOME");
  const std::string own_file =
      job.find("RCLONE_CONFIG")
          .value_or(join_path(job.find("XDG_CONFIG_HOME").value_or(join_path(home, ".config")),
                              "rclone/rclone.conf"));
  if (job.find("RCLONE_CONFIG_S3_TYPE") || !read_section(own_file, "s3").empty()) return settings;

  settings.set("RCLONE_CONFIG", "/dev/null");
  settings.set("RCLONE_CONFIG_S3_TYPE", "s3");
  offer("RCLONE_S3_ENDPOINT",
        job.find("AWS_ENDPOINT_URL_S3").value_or(job.get("AWS_ENDPOINT_URL")));
  Section s3cmd =
      read_section(job.find("S3CMD_CONFIG").value_or(join_path(home, ".s3cfg")), "default");
  const bool in_variables = job.find("AWS_ACCESS_KEY_ID") || job.find("AWS_PROFILE") ||
                            job.find("RCLONE_S3_ACCESS_KEY_ID");
  if (!in_variables && !s3cmd["access_key"].empty()) {
    offer("RCLONE_S3_ACCESS_KEY_ID", s3cmd["access_key"]);
    offer("RCLONE_S3_SECRET_ACCESS_KEY", s3cmd["secret_key"]);
    offer("RCLONE_S3_SESSION_TOKEN", s3cmd["access_token"]);
    offer("RCLONE_CA_CERT", s3cmd["ca_certs_file"]);
    if (lower(s3cmd["signature_v2"]) == "true") offer("RCLONE_S3_V2_AUTH", "true");
    if (s3cmd["bucket_location"] != "US") offer("RCLONE_S3_REGION", s3cmd["bucket_location"]);
    const std::string& host = s3cmd["host_base"];
    const std::string scheme = lower(s3cmd["use_https"]) == "false" ? "http://" : "https://";
    if (!has({"", "s3.amazonaws.com"}, host))
      offer("RCLONE_S3_ENDPOINT", host.find("://") == std::string::npos ? scheme + host : host);
  } else if (in_variables || is_directory(join_path(home, ".aws"))) {
    offer("RCLONE_S3_ENV_AUTH", "true");
    const auto profile = job.find("AWS_PROFILE");
    Section aws = read_section(job.find("AWS_CONFIG_FILE").value_or(join_path(home, ".aws/config")),
                               profile && profile != "default" ? "profile " + *profile : "default");
    offer("RCLONE_S3_ENDPOINT", aws["endpoint_url"]);
    offer("RCLONE_S3_REGION",
          job.find("AWS_REGION").value_or(job.find("AWS_DEFAULT_REGION").value_or(aws["region"])));
  }
  offer("RCLONE_S3_PROVIDER", settings.find("RCLONE_S3_ENDPOINT") ? "Other" : "AWS");
  return settings;
}

}  // namespace stagehand
