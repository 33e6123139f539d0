#include "job/agent.hpp"

#include <unistd.h>

#include "broadcast/inputs.hpp"
#include "broadcast/protocol.hpp"
#include "job/lifecycle.hpp"
#include "job/own_scratch.hpp"
#include "job/stage_node.hpp"
#include "job/view/cached_mounts.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/records.hpp"
#include "stage/room.hpp"
#include "sys/messages.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

namespace {

class Agent {
 public:
  Agent(const TaskRequest& request, const Config& config, const Role& role, Fd room)
      : request_(request), config_(config), role_(role), room_(std::move(room)) {
    dup2(said_.get(), STDERR_FILENO);
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() {
    unlink(landing_.c_str());
    unlink(spool_.c_str());
  }

  void run() {
    while (const auto asked = next()) answer(obey(*asked));
  }

 private:
  std::optional<AgentRequest> next() {
    if (unheeded_) return std::exchange(unheeded_, std::nullopt);
    auto asked = decode_record<AgentRequest>(read_line(STDIN_FILENO), "a request");
    if (asked && asked->landed == 0) unlink(spool_.c_str());
    return asked ? std::optional(std::move(*asked)) : std::nullopt;
  }

  void answer(const Result<>& outcome) {
    // A request that cut a parcel short has its own answer.
    if (unheeded_) return;
    AgentReply answer = std::exchange(answer_, {});
    answer.node = request_.node;
    answer.error = outcome ? "" : outcome.error().message;
    answer.said = take_written(said_);
    std::string line = encode_record(answer);
    line.pop_back();
    for (size_t at = 0; at < line.size(); at += kLongestPart) {
      best_effort(
          write_all(STDOUT_FILENO,
                    text("@{} {}{}\n", request_.node, at + kLongestPart < line.size() ? '+' : '.',
                         line.substr(at, kLongestPart)),
                    ""));
    }
  }

  Result<> obey(const AgentRequest& asked) {
    const auto word = [&](size_t index) {
      return index < asked.words.size() ? asked.words[index] : "";
    };
    const auto number = [&](size_t index) {
      return static_cast<uint64_t>(to_integer(word(index)).value_or(0));
    };
    if (asked.verb == Verb::hello || asked.verb == Verb::visit) {
      TRY(arrive(word(0)));
      return asked.verb == Verb::hello ? stage(asked) : Result<>{};
    }
    if (!workspace_)
      return fail("this node got a request before the job's first node had set it up");
    const Job job{
        .workspace = *workspace_, .config = config_, .in_background = true, .room = room_.get()};
    switch (asked.verb) {
      case Verb::has:
        if (!TRY(use_version(job.workspace, word(0), word(1)))) answer_.words = {word(0)};
        return {};
      case Verb::version:
        TRY(need_room(job, job.workspace.store(), number(2), "the cached input takes"));
        return receive([&](const ParcelSource& source) {
          return unpack_version(job.workspace, word(0), word(1), source);
        });
      case Verb::inputs:
        return take_inputs(job, number(0));
      case Verb::match:
        answer_.words = matched_results(job.workspace);
        return {};
      case Verb::conclude:
        if (!asked.words.empty()) best_effort(note_matched(job.workspace, asked.words));
        return conclude_here(job);
      default:
        return {};
    }
  }

  // sbcast writes to one path on all nodes, and their roots may differ.
  Result<> arrive(const std::string& landing) {
    workspace_.emplace(TRY(Workspace::open(request_.run)));
    alive_ = keep_alive(request_.run).value_or(Fd());
    spool_ = workspace_->directory().path_of(std::string(base_name(landing)));
    if (symlink(spool_.c_str(), landing.c_str()) != 0 && errno == EEXIST &&
        TRY(info_of(landing, Links::keep)).owner != geteuid())
      return fail("{} belongs to someone else", landing);
    landing_ = landing;
    answer_.words = {request_.environment.get("SLURM_STEP_ID")};
    return {};
  }

  // The requests up to "commit" are obeyed in the middle of staging.
  Result<> stage(const AgentRequest& hello) {
    // A task of the job's own has got here first, and may be waiting for the node that asks.
    if (!workspace_->lock(Waiting::give_up)) return {};
    const Context first = TRY(decode_context(hello.text));
    umask(first.umask);
    TaskRequest request = request_;
    request.environment = hello.environment;
    for (const char* name : {"SLURMD_NODENAME", "SLURM_STEP_ID"})
      request.environment.set(name, request_.environment.get(name));
    for (const char* name : {"SLURM_NODEID", "SLURM_PROCID"})
      request.environment.set(name,
                              hello.environment.get(std::string(variable::kPlace) + request_.node));
    const Plan plan = TRY(decode_plan(request.plan));
    const auto staged = stage_or_join(*workspace_, request, role_, plan,
                                      [&] { return follow(first, request, plan); });
    room_ = Fd();
    if (staged) return {};
    if (staged.error().code != kAlreadySaid) complain(staged.error().message);
    const NodeFault fault = fault_behind(staged.error(), request_.node);
    answer_.is_unfit = !fault.nodes.empty();
    answer_.may_pass = fault.may_pass;
    return fail("it could not be staged");
  }

  Result<> follow(const Context& first, const TaskRequest& request, const Plan& plan) {
    TRY(begin_staging(*workspace_, request, role_, plan));
    Context& context = workspace_->context;
    context.origin = first.origin;
    context.nodes = first.nodes;
    context.peer = true;
    context.output = first.output;
    context.slurm_files = first.slurm_files;
    context.expects_put = first.expects_put;
    if (plan.in_place) context.plan.checkpoints.clear();
    const Job job{.workspace = *workspace_, .config = config_, .room = room_.get()};
    const Environment environment = TRY(settle_scratch(job, request, role_));
    TRY(workspace_->save());
    TRY(claim_room(job));
    return fill(job, environment);
  }

  Result<> fill(const Job& job, const Environment& environment) {
    is_staging_ = true;
    answer({});
    std::optional<AgentRequest> asked;
    while ((asked = next()) && asked->verb != Verb::commit) answer(obey(*asked));
    is_staging_ = false;
    if (!asked) return fail("the job's first node stopped staging");
    const Anchors anchors = anchors_of(job.workspace);
    std::vector<CachedPath> cached;
    std::map<std::string, std::string> sent;

    for (size_t i = 0; i + 1 < asked->words.size(); i += 2) {
      TRY(from_field(asked->words[i], cached.emplace_back()));

      if (anchors.contains(asked->words[i + 1]))
        sent[cached.back().path] = anchors.at(asked->words[i + 1]);
    }
    const Fields names = Fields::decode(asked->text, "names").value_or(Fields{});
    job.workspace.context.linked = names.all("linked");
    if (ContainerUse use{}; from_field(names.get("containers"), use))
      job.workspace.context.container_use = use;
    if (!has_inputs_ && !job.context().plan.in_place) {
      TRY(Dir::open(job.workspace.scratch()).and_then(remove_contents));
      TRY(start_records(job.workspace));
      TRY(prepare_scratch(job, environment, {}, {.paths = names.all("name")}));
    }
    TRY(stage_own_inputs(job, environment));
    if (!request_.cannot_mount) job.workspace.context.layout.cached = cached;
    return stage_cached_paths(job, sent);
  }

  Result<> take_inputs(const Job& job, uint64_t bytes) {
    if (!is_staging_) return {};
    TRY(need_room(job, job.workspace.scratch(), bytes, "the inputs take"));
    TRY(receive([&](const ParcelSource& source) { return unpack_staged(job.workspace, source); }));
    has_inputs_ = true;
    return {};
  }

  // Each piece is answered when it has been used up.
  Result<> receive(const std::function<Result<>(const ParcelSource&)>& unpack) {
    AgentRequest piece;
    Fd landed;
    uint64_t used = 0;
    return unpack([&](std::span<char> into) -> Result<size_t> {
      while (used == piece.text.size() + piece.landed) {
        answer({});
        unheeded_ = next();
        if (!unheeded_ || unheeded_->verb != Verb::piece) return 0;
        piece = std::exchange(unheeded_, std::nullopt).value_or(AgentRequest{});
        used = 0;
        if (piece.landed > 0) landed = TRY(open_file(landing_, O_RDONLY));
        if (piece.landed > 0 && TRY(info_of(landed.get(), landing_)).size != piece.landed)
          return fail("sbcast copied only a part of {}", landing_);
      }
      const size_t count = piece.landed > 0 ? TRY(read_at(landed.get(), into, used, landing_))
                                            : piece.text.copy(into.data(), into.size(), used);
      used += count;
      return count;
    });
  }

  static Result<> conclude_here(const Job& job) {
    best_effort(job.workspace.load());
    umask(job.context().umask);
    const Conclusion conclusion = conclude(job);
    if (conclusion.fate == Fate::hold) best_effort(move_scratch_to_store(job));
    return conclusion.failed ? fail("not all of its results have returned") : Result<>{};
  }

  const TaskRequest& request_;
  const Config& config_;
  const Role& role_;
  Fd room_;
  Fd said_ = memory_file("").value_or(Fd());
  Fd alive_;
  std::optional<Workspace> workspace_;
  bool is_staging_ = false;
  bool has_inputs_ = false;
  std::string landing_;
  std::string spool_;
  std::optional<AgentRequest> unheeded_;
  AgentReply answer_;
};

}  // namespace

void serve_as_agent(const TaskRequest& request, const Config& config, const Role& role, Fd room) {
  Agent(request, config, role, std::move(room)).run();
}

}  // namespace stagehand
