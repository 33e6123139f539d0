// What a dry run has to say about a job.
#pragma once

#include <string>
#include <vector>

namespace stagehand::cli {

struct Remark {
  std::string kind;  // a fixed word, for programs
  std::string message;
};

struct Remarks {
  std::vector<Remark> findings;  // the job would fail, or not do what it seems to
  std::vector<Remark> notes;
};

}  // namespace stagehand::cli
