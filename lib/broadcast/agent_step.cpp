#include "broadcast/agent_step.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "slurm/slurm_command.hpp"
#include "stage/room.hpp"
#include "store/task_request.hpp"
#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

// Each is a request to slurmctld, and lies on every node's disk until it is unpacked.
constexpr uint64_t kLargestPiece = 256 * kMebibyte;

std::string program(const std::string& name, const Environment& environment) {
  return find_program(name, environment.get("PATH")).value_or(slurm_program(name));
}

Strings srun_for(const Component& component, const Environment& environment) {
  Strings words = side_step(environment.get("SLURM_JOB_ID"), component.nodes);
  words.front() = program("srun", environment);
  if (component.het_group) words.push_back(text("--het-group={}", *component.het_group));
  words.emplace_back("/bin/false");
  return words;
}

}  // namespace

Result<AgentStep> AgentStep::start(const std::vector<Component>& components,
                                   const Environment& environment, const std::string& work,
                                   AgentRequest greeting, NodeFault& fault) {
  AgentStep step;
  step.environment_ = environment;
  step.fault_ = &fault;
  step.spool_ = join_path(work, "piece");
  step.landing_ = text("/tmp/{}{}{}", kTemporaryPrefix, random_token(), random_token());
  for (const auto& component : components) {
    Fd errors = TRY(memory_file(""));
    Conversation srun =
        TRY(Conversation::start(srun_for(component, environment), environment, errors.get()));
    step.sruns_.push_back({component, std::move(srun), std::move(errors)});
  }
  greeting.words.insert(greeting.words.begin(), step.landing_);
  for (const auto& answer : TRY(step.ask(greeting))) {
    if (!answer.error.empty()) {
      return Failure(Error{text("on {}: {}", answer.node, answer.error), kNodeRefused});
    }
    for (auto& srun : step.sruns_) {
      if (has(srun.component.nodes, answer.node) && !answer.words.empty())
        srun.step = answer.words[0];
    }
  }
  return step;
}

// The agents end with their input.
AgentStep::~AgentStep() {
  for (auto& srun : sruns_) shutdown(srun.process.socket(), SHUT_WR);
  for (auto& srun : sruns_) srun.process.end(5s);
  for (const auto& line : said_) best_effort(write_all(STDERR_FILENO, line + "\n", ""));
}

Failure AgentStep::lose(Srun& srun) {
  is_lost_ = true;
  const int status = srun.process.end(5s);
  lseek(srun.errors.get(), 0, SEEK_SET);
  const Strings lines = split(read_all(srun.errors.get(), "").value_or(""), "\n");
  const auto error =
      std::ranges::find_if(lines, [](const auto& line) { return holds(line, "error"); });
  std::string cause = error != lines.end() ? *error : text("srun ended with {}", status);
  if (constexpr std::string_view label = "stagehand: error: "; cause.starts_with(label))
    cause.erase(0, label.size());
  for (const auto& node : srun.component.nodes) {
    const auto has_refused = [&](const std::string& line) {
      return holds(line, text(" {}: task", node)) &&
             line.ends_with(text("exit code {}", int{kNoInput}));
    };
    if (std::ranges::any_of(lines, has_refused)) add_once(fault_->nodes, node);
  }
  return Failure(Error{std::move(cause), status == kNoInput ? kNodeRefused : 0});
}

Result<> AgentStep::listen(Srun& srun, std::vector<AgentReply>& answers) {
  std::map<std::string, std::string> parts;
  std::string block(64 * kKibibyte, '\0');
  for (size_t left = srun.component.nodes.size(); left > 0;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(srun.process.socket(), block.data(), block.size()));
    if (count <= 0) return lose(srun);
    srun.unread.append(block, 0, count);
    const size_t whole = srun.unread.rfind('\n') + 1;
    for (const auto& line : split(std::string_view(srun.unread).substr(0, whole), "\n")) {
      const size_t blank = line.find(' ');
      if (!line.starts_with('@') || blank == std::string::npos || blank + 1 == line.size())
        continue;
      std::string& answer = parts[line.substr(1, blank - 1)];
      answer += line.substr(blank + 2);
      if (line[blank + 1] != '.') continue;
      answers.push_back(TRY(decode_record<AgentReply>(answer + "\n", "a node's answer")));
      for (auto& said : split(answers.back().said, "\n")) add_once(said_, std::move(said));
      if (answers.back().is_unfit) add_once(fault_->nodes, answers.back().node);
      fault_->may_pass = fault_->may_pass || answers.back().may_pass;
      --left;
    }
    srun.unread.erase(0, whole);
  }
  return {};
}

Result<std::vector<AgentReply>> AgentStep::ask(const AgentRequest& request) {
  if (is_lost_)
    return fail("the step that copies files to and from the job's other nodes has ended");
  const std::string line = encode_record(request);
  for (auto& srun : sruns_) {
    if (!write_all(srun.process.socket(), line, "srun")) return lose(srun);
  }
  std::vector<AgentReply> answers;
  for (auto& srun : sruns_) {
    if (const auto heard = listen(srun, answers); !heard) {
      is_lost_ = true;
      return Failure(heard.error());
    }
  }
  std::ranges::sort(answers, {}, &AgentReply::node);
  return answers;
}

Result<> AgentStep::tell(const AgentRequest& request) {
  for (const auto& answer : TRY(ask(request))) {
    if (!answer.error.empty()) return fail("on {}: {}", answer.node, answer.error);
  }
  return {};
}

Result<> AgentStep::broadcast(const std::string& file, uint64_t bytes) {
  for (const auto& srun : sruns_) {
    const std::string job =
        environment_.get("SLURM_JOB_ID") +
        (srun.component.het_group ? text("+{}", *srun.component.het_group) : "");
    TRY(output_of({.arguments = {program("sbcast", environment_), "--force",
                                 text("--jobid={}.{}", job, srun.step), file, landing_},
                   .environment = environment_,
                   .limit = 1h}));
  }
  return tell({.verb = Verb::piece, .landed = bytes});
}

Result<> AgentStep::send(AgentRequest request, const Parcel& parcel) {
  request.words.push_back(std::to_string(room_for(parcel.tree)));
  TRY(tell(request));
  std::string small;
  Fd spool;
  uint64_t spooled = 0;
  const auto flush = [&]() -> Result<> {
    if (spooled == 0)
      return small.empty() ? Result<>{}
                           : tell({.verb = Verb::piece, .text = std::exchange(small, "")});
    spool = Fd();
    return broadcast(spool_, std::exchange(spooled, 0));
  };
  const auto sink = [&](std::string_view bytes) -> Result<> {
    if (!spool && small.size() + bytes.size() <= kLongestText) {
      small += bytes;
      return {};
    }
    if (!spool) spool = TRY(open_file(spool_, O_WRONLY | O_CREAT | O_TRUNC, 0600));
    spooled += small.size() + bytes.size();
    TRY(write_all(spool.get(), std::exchange(small, ""), spool_));
    TRY(write_all(spool.get(), bytes, spool_));
    return spooled >= kLargestPiece ? flush() : Result<>{};
  };
  auto sent = pack_parcel(parcel, sink).and_then(flush);
  unlink(spool_.c_str());
  return sent;
}

}  // namespace stagehand
