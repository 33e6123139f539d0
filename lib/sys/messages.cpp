#include "sys/messages.hpp"

#include <syslog.h>
#include <unistd.h>

#include "sys/fd.hpp"
#include "sys/strings.hpp"

namespace stagehand {

void say(std::string_view message) {
  best_effort(write_all(STDERR_FILENO, text("stagehand: {}\n", printable(message)), ""));
}

void warn(std::string_view message) { say(text("warning: {}", message)); }

void complain(std::string_view message) { say(text("error: {}", message)); }

void tell_syslog(Urgency urgency, std::string_view message) {
  openlog("stagehand", LOG_PID, LOG_DAEMON);
  syslog(urgency == Urgency::problem ? LOG_ERR : LOG_INFO, "%s", printable(message).c_str());
  closelog();
}

}  // namespace stagehand
