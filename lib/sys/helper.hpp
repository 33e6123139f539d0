// A forked copy of this process that answers questions, for work that may hang. Nobody has to wait
// for it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace stagehand {

class Helper {
 public:
  // It runs with no open file of ours, and keeps its own state between questions. Neither a
  // question nor an answer has a line end.
  using Work = std::function<std::string(const std::string& question)>;

  explicit Helper(Work work) : work_(std::move(work)) {}
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() { stop(); }

  // The first question starts it; it ends with the thread that asked. Gives false while the last
  // answer has not been taken.
  bool ask(const std::string& question);
  std::optional<std::string> answer(Milliseconds patience = 0ms);
  void stop();

  [[nodiscard]] pid_t process() const { return child_; }
  [[nodiscard]] Clock::duration processor_time() const;

 private:
  void start();

  Work work_;
  pid_t child_ = 0;
  Fd socket_;
  bool is_busy_ = false;
  std::string received_;
};

}  // namespace stagehand
