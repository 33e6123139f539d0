#include "job/nodes/crew.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "slurm/slurm_command.hpp"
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

Strings srun_for(const Party& party, const Environment& environment) {
  Strings words = side_step(environment.get("SLURM_JOB_ID"), party.nodes);
  words.front() = program("srun", environment);
  if (party.component) words.push_back(text("--het-group={}", *party.component));
  words.emplace_back("/bin/false");
  return words;
}

}  // namespace

Result<Crew> Crew::start(const std::vector<Party>& parties, const Environment& environment,
                         const std::string& work, CrewOrder greeting, NodeFault& fault) {
  Crew crew;
  crew.environment_ = environment;
  crew.fault_ = &fault;
  crew.spool_ = join_path(work, "piece");
  crew.landing_ = text("/tmp/{}{}{}", kTemporaryPrefix, random_token(), random_token());
  for (const auto& party : parties) {
    Fd errors = TRY(memory_file(""));
    Conversation srun =
        TRY(Conversation::start(srun_for(party, environment), environment, errors.get()));
    crew.squads_.push_back({party, std::move(srun), std::move(errors)});
  }
  greeting.words.insert(greeting.words.begin(), crew.landing_);
  for (const auto& answer : TRY(crew.ask(greeting))) {
    if (!answer.error.empty()) {
      best_effort(write_all(STDERR_FILENO, crew.take_said(), ""));
      return Failure(Error{text("on {}: {}", answer.node, answer.error), kNodeRefused});
    }
    for (auto& squad : crew.squads_) {
      if (has(squad.party.nodes, answer.node) && !answer.words.empty())
        squad.step = answer.words[0];
    }
  }
  return crew;
}

// The agents end with their input.
Crew::~Crew() {
  for (auto& squad : squads_) shutdown(squad.srun.socket(), SHUT_WR);
  for (auto& squad : squads_) squad.srun.end(5s);
}

Failure Crew::lose(Squad& squad) {
  is_lost_ = true;
  const int status = squad.srun.end(5s);
  lseek(squad.errors.get(), 0, SEEK_SET);
  const Strings lines = split(read_all(squad.errors.get(), "").value_or(""), "\n");
  std::string cause = lines.empty() ? text("srun ended with {}", status) : lines[0];
  if (constexpr std::string_view label = "stagehand: error: "; cause.starts_with(label))
    cause.erase(0, label.size());
  for (const auto& node : squad.party.nodes) {
    const auto has_refused = [&](const std::string& line) {
      return holds(line, text(" {}: task", node)) &&
             line.ends_with(text("exit code {}", int{kNoInput}));
    };
    if (std::ranges::any_of(lines, has_refused)) add_once(fault_->nodes, node);
  }
  return Failure(Error{std::move(cause), status == kNoInput ? kNodeRefused : 0});
}

Result<> Crew::listen(Squad& squad, std::vector<CrewAnswer>& answers) {
  std::map<std::string, std::string> parts;
  std::string block(64 * kKibibyte, '\0');
  for (size_t left = squad.party.nodes.size(); left > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(squad.srun.socket(), block.data(), block.size()));
    if (count <= 0) return lose(squad);
    squad.unread.append(block, 0, count);
    const size_t whole = squad.unread.rfind('\n') + 1;
    for (const auto& line : split(std::string_view(squad.unread).substr(0, whole), "\n")) {
      const size_t blank = line.find(' ');
      if (!line.starts_with('@') || blank == std::string::npos || blank + 1 == line.size())
        continue;
      std::string& answer = parts[line.substr(1, blank - 1)];
      answer += line.substr(blank + 2);
      if (line[blank + 1] != '.') continue;
      answers.push_back(TRY(decode_record<CrewAnswer>(answer + "\n", "a node's answer")));
      for (auto& said : split(answers.back().said, "\n")) add_once(said_, std::move(said));
      if (answers.back().is_unfit) add_once(fault_->nodes, answers.back().node);
      fault_->may_pass = fault_->may_pass || answers.back().may_pass;
      --left;
    }
    squad.unread.erase(0, whole);
  }
  return {};
}

Result<std::vector<CrewAnswer>> Crew::ask(const CrewOrder& order) {
  if (is_lost_)
    return fail("the step that copies files to and from the job's other nodes has ended");
  const std::string line = encode_record(order);
  for (auto& squad : squads_) {
    if (!write_all(squad.srun.socket(), line, "srun")) return lose(squad);
  }
  std::vector<CrewAnswer> answers;
  for (auto& squad : squads_) {
    if (const auto heard = listen(squad, answers); !heard) {
      is_lost_ = true;
      return Failure(heard.error());
    }
  }
  std::ranges::sort(answers, {}, &CrewAnswer::node);
  return answers;
}

Result<> Crew::tell(const CrewOrder& order) {
  for (const auto& answer : TRY(ask(order))) {
    if (!answer.error.empty()) return fail("on {}: {}", answer.node, answer.error);
  }
  return {};
}

Result<> Crew::broadcast(const std::string& file, uint64_t bytes) {
  for (const auto& squad : squads_) {
    const std::string job = environment_.get("SLURM_JOB_ID") +
                            (squad.party.component ? text("+{}", *squad.party.component) : "");
    TRY(output_of({.arguments = {program("sbcast", environment_), "--force",
                                 text("--jobid={}.{}", job, squad.step), file, landing_},
                   .environment = environment_,
                   .limit = 1h}));
  }
  return tell({.word = Word::piece, .landed = bytes});
}

Result<> Crew::send(const CrewOrder& order, const Anchors& anchors,
                    const std::function<Result<>(ParcelWriter&)>& pack, bool may_broadcast) {
  TRY(tell(order));
  std::string small;
  Fd spool;
  uint64_t spooled = 0;
  const auto flush = [&]() -> Result<> {
    if (spooled == 0)
      return small.empty() ? Result<>{}
                           : tell({.word = Word::piece, .text = std::exchange(small, "")});
    spool = Fd();
    return broadcast(spool_, std::exchange(spooled, 0));
  };
  ParcelWriter parcel(
      [&](std::string_view bytes) -> Result<> {
        if (!spool && (small.size() + bytes.size() <= kLongestText || !may_broadcast)) {
          small += bytes;
          return small.size() > kLongestText ? flush() : Result<>{};
        }
        if (!spool) spool = TRY(open_file(spool_, O_WRONLY | O_CREAT | O_TRUNC, 0600));
        spooled += small.size() + bytes.size();
        TRY(write_all(spool.get(), std::exchange(small, ""), spool_));
        TRY(write_all(spool.get(), bytes, spool_));
        return spooled >= kLargestPiece ? flush() : Result<>{};
      },
      anchors);
  auto sent = pack(parcel).and_then(flush);
  unlink(spool_.c_str());
  return sent;
}

std::string Crew::take_said() {
  std::string lines;
  for (const auto& line : std::exchange(said_, {})) lines += line + "\n";
  return lines;
}

}  // namespace stagehand
