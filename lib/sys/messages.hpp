// What we tell people: one line each, starting "stagehand:", safe for a terminal.
#pragma once

#include <string_view>

namespace stagehand {

// To standard error, in one write, so that the lines of many tasks do not mix.
void say(std::string_view message);
// Whether the line is known to have reached a file that has a name.
bool say_for_good(std::string_view message);
void warn(std::string_view message);
void complain(std::string_view message);

enum class Urgency : unsigned char { routine, problem };
void tell_syslog(Urgency urgency, std::string_view message);

}  // namespace stagehand
