#include "cli/interrupt.hpp"

#include <csignal>
#include <initializer_list>

namespace stagehand::cli {

const std::atomic<bool>* catch_interruptions() {
  static std::atomic<bool> interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);  // as under nohup
  }
  (void)signal(SIGXFSZ, SIG_IGN);  // "ulimit -f" then gives an error that names the file
  return &interrupted;
}

}  // namespace stagehand::cli
