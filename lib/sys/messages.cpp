#include "sys/messages.hpp"

#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "sys/fd.hpp"
#include "sys/strings.hpp"

namespace stagehand {

namespace {

Result<> write_line(std::string_view message) {
  return write_all(STDERR_FILENO, text("stagehand: {}\n", printable(message)), "");
}

}  // namespace

void say(std::string_view message) { best_effort(write_line(message)); }

bool say_for_good(std::string_view message) {
  struct stat file{};
  return write_line(message) && fstat(STDERR_FILENO, &file) == 0 && S_ISREG(file.st_mode) &&
         file.st_nlink > 0 && fsync(STDERR_FILENO) == 0;
}

void warn(std::string_view message) { say(text("warning: {}", message)); }

void complain(std::string_view message) { say(text("error: {}", message)); }

void tell_syslog(Urgency urgency, std::string_view message) {
  openlog("stagehand", LOG_PID, LOG_DAEMON);
  syslog(urgency == Urgency::problem ? LOG_ERR : LOG_INFO, "%s", printable(message).c_str());
  closelog();
}

}  // namespace stagehand
