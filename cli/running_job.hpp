// Reaching a running job's scratch from any host, through a step of that job.
#pragma once

#include <algorithm>

#include "sys/process.hpp"
#include "sys/record.hpp"

namespace stagehand::cli {

struct QueuedJob {
  std::string id;
  std::string state;
  Strings nodes;
};

// Finds a job of the caller's. Root may name any, and is that job's user from here on.
Result<QueuedJob> enter_job(const std::string& typed);

// A node with no scratch of the job's runs `otherwise` itself.
Command peek_at(const QueuedJob& job, const Strings& nodes, const char* otherwise);

// In the order of their nodes. A site's TaskProlog may have printed other lines.
template <class Answer>
std::vector<Answer> answers_in(const std::string& output) {
  auto answers = decode_records<Answer>(output);
  std::ranges::sort(answers, {}, &Answer::node);
  return answers;
}

}  // namespace stagehand::cli
