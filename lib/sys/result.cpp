#include "sys/result.hpp"

#include <syslog.h>

#include <system_error>

#include "sys/strings.hpp"

namespace stagehand {

Failure cannot(std::string_view verb, std::string_view path, int code) {
  return Failure(
      Error{text("cannot {} {}: {}", verb, path, std::generic_category().message(code)), code});
}

Failure within(std::string_view context, const Error& error) {
  return Failure(Error{text("{}: {}", context, error.message), error.code});
}

void note_ignored(const Error& error) {
  // No openlog, which in the plugin would rename Slurm's own lines.
  if (error.code == ENOENT) return;
  syslog(LOG_DAEMON | LOG_DEBUG, "stagehand: ignored: %s", printable(error.message).c_str());
}

}  // namespace stagehand
