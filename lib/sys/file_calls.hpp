// What a process is doing with files at this moment. Only /proc is read, so no file server is
// asked. A process that is stuck in a page fault can still make the caller wait.
#pragma once

#include <sys/types.h>

#include "sys/record.hpp"

namespace stagehand {

// A thread that waits in a system call on a file, or a file that is open for writing.
struct FileCall {
  enum class Kind : uint8_t { look_up, read, write };

  Kind kind = Kind::look_up;
  std::string path;  // absolute; in a look-up it may lead through links
  int64_t process = 0;
  int64_t offset = 0;  // of a read

  static void members(auto& self, auto each) {
    each("kind", self.kind);
    each("path", self.path);
    each("process", self.process);
    each("offset", self.offset);
  }
};

inline Strings names_of(FileCall::Kind /*any*/) { return {"look", "read", "write"}; }

struct FileActivity {
  int64_t running = 0;  // threads
  std::vector<FileCall> calls{};

  static void members(auto& self, auto each) {
    each("running", self.running);
    each("call", self.calls);
  }
};

void add_activity_of(pid_t process, FileActivity& activity);

}  // namespace stagehand
