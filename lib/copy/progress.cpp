#include "copy/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/messages.hpp"
#include "sys/pause.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void draw(std::string_view line) {
  const size_t width = terminal_width() - 1;
  best_effort(write_all(STDERR_FILENO, text("\r{:{}}\r", line.substr(0, width), width), ""));
}

}  // namespace

std::string progress_text(const Totals& done, const Totals& all, double seconds, size_t bar_width) {
  const double share = std::min(1.0, static_cast<double>(done.weight()) /
                                         static_cast<double>(std::max<uint64_t>(all.weight(), 1)));
  std::string line = text("{:.0f}% ", share * 100);
  if (bar_width > 0) {
    line += text("[{:{}}] ",
                 std::string(static_cast<size_t>(share * static_cast<double>(bar_width)), '='),
                 bar_width);
  }
  line += text("{} of {}", format_size(done.bytes), format_size(all.bytes));
  if (bar_width == 0) line += text(", {} of {}", done.files, count_of(all.files, "file"));
  line +=
      text(", {}/s", format_size(static_cast<uint64_t>(static_cast<double>(done.bytes) / seconds)));
  if (share >= 0.001)
    line +=
        text(", {} left", format_time(Seconds(static_cast<int64_t>(seconds / share - seconds))));
  return line;
}

Progress::Progress(std::string verb, const Meter& meter, Totals all)
    : thread_([verb = std::move(verb), &meter, all](const std::stop_token& stop) {
        const auto start = Clock::now();
        const bool terminal = isatty(STDERR_FILENO) != 0;

        for (bool shown = false;; shown = true) {
          const Milliseconds pause = shown ? 200ms : 1s;
          if (!pause_for(stop, terminal ? pause : 1min))
            return terminal && shown ? draw("") : void();
          const size_t bar = terminal ? std::clamp<size_t>(terminal_width(), 78, 108) - 68 : 0;
          const std::string line =
              progress_text({meter.files(), meter.bytes()}, all, seconds_since(start), bar);
          terminal ? draw(text("{} {}", verb, line)) : say(text("{}: {}", verb, line));
        }
      }) {}

}  // namespace stagehand
