#include "job/agent.hpp"

#include <unistd.h>

#include "job/lifecycle.hpp"
#include "job/nodes/crew_talk.hpp"
#include "job/own_scratch.hpp"
#include "job/task_start.hpp"
#include "job/view/in_step.hpp"
#include "job/view/view_start.hpp"
#include "stage/in/stage_in.hpp"
#include "stage/nodes/exchange.hpp"
#include "stage/nodes/incoming.hpp"
#include "stage/nodes/inputs_parcel.hpp"
#include "stage/nodes/outgoing.hpp"
#include "stage/room.hpp"
#include "store/requests.hpp"
#include "sys/messages.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand {

namespace {

constexpr size_t kLongestWithoutOrigin = 16 * kMebibyte;  // it is held in memory

class Agent {
 public:
  Agent(const TaskRequest& request, Fd room)
      : request_(request),
        config_(parse_config(request.config_text, request.config_path).value_or(Config{})),
        room_(std::move(room)) {
    dup2(said_.get(), STDERR_FILENO);
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() {
    unlink(landing_.c_str());
    unlink(spool_.c_str());
  }

  void run() {
    while (const auto order = next()) answer(obey(*order));
  }

 private:
  std::optional<CrewOrder> next() {
    if (unheeded_) return std::exchange(unheeded_, std::nullopt);
    auto order = decode_record<CrewOrder>(read_line(STDIN_FILENO), "an order");
    if (order && order->landed == 0) unlink(spool_.c_str());
    return order ? std::optional(std::move(*order)) : std::nullopt;
  }

  void answer(const Result<>& outcome) {
    // An order that cut a parcel short has its own answer.
    if (unheeded_) return;
    CrewAnswer answer = std::exchange(answer_, {});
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

  Result<> obey(const CrewOrder& order) {
    const auto word = [&](size_t index) {
      return index < order.words.size() ? order.words[index] : "";
    };
    const auto number = [&](size_t index) {
      return static_cast<uint64_t>(to_integer(word(index)).value_or(0));
    };
    if (order.word == Word::hello || order.word == Word::visit) {
      TRY(arrive(word(0)));
      return order.word == Word::hello ? stage(order) : Result<>{};
    }
    if (!workspace_)
      return fail("this node got a request before the job's first node had set it up");
    const Job job{.workspace = staging_ != nullptr ? staging_->workspace : *workspace_,
                  .config = config_,
                  .in_background = true,
                  .room = staging_ != nullptr ? staging_->room : room_.get()};
    switch (order.word) {
      case Word::has:
        for (size_t i = 0; i < order.words.size(); i += 2) {
          if (!TRY(use_version(job.workspace, word(i), word(i + 1))))
            answer_.words.push_back(word(i));
        }
        return {};
      case Word::version:
        TRY(need_room(job, job.workspace.store(), number(2), "the cached input takes"));
        return receive(job, [&](ParcelReader& parcel) {
          return unpack_version(job.workspace, word(0), word(1), parcel);
        });
      case Word::inputs:
        return take_inputs(job, number(0));
      case Word::changes:
        return with_lock(job, [&](Agreement& agreement) {
          return receive(
              job, [&](ParcelReader& parcel) { return take_from_first(job, agreement, parcel); });
        });
      case Word::weigh:
        return with_lock(job, [&](Agreement& agreement) -> Result<> {
          const Outgoing outgoing = TRY(Outgoing::find(job, agreement));
          if (!outgoing.empty()) answer_.words = {std::to_string(outgoing.bytes())};
          return {};
        });
      case Word::gather:
        if (!has(split(order.text, ","), request_.node)) return {};
        return with_lock(job, [&](Agreement& agreement) {
          return give(job, agreement, join_path(word(0), request_.node), number(1));
        });
      case Word::conclude:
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

  // The orders up to "commit" are obeyed in the middle of this.
  Result<> stage(const CrewOrder& hello) {
    // A task of the job's own has got here first, and may be waiting for the node that asks.
    if (!workspace_->lock(Waiting::give_up)) return {};
    const Context first = TRY(decode_context(hello.text));
    if (const auto step = hello.environment.find("SLURM_STEP_ID"))
      TRY(note_fresh(*workspace_, *step));
    umask(first.umask);
    TaskRequest request = request_;
    request.environment = hello.environment;
    for (const char* name : {"SLURMD_NODENAME", "SLURM_STEP_ID"})
      request.environment.set(name, request_.environment.get(name));
    for (const char* name : {"SLURM_NODEID", "SLURM_PROCID"})
      request.environment.set(name,
                              hello.environment.get(std::string(variable::kPlace) + request_.node));
    request.arguments.clear();
    request.checks_gpu = false;
    Setting setting{.room = std::move(room_), .directory = first.origin, .first = &first};
    setting.fill = std::bind_front(&Agent::fill, this);
    const TaskStart start = start_task(request, config_, std::move(setting));
    if (start.workspace) promise_ = keep_promise(*start.workspace);
    answer_.is_unfit = !start.reply.unfit.empty();
    answer_.may_pass = start.reply.may_pass.value_or(false);
    return start.workspace ? Result<>{} : fail("it could not be staged");
  }

  Result<> fill(const Job& job, const Environment& environment) {
    staging_ = &job;
    answer({});
    std::optional<CrewOrder> order;
    while ((order = next()) && order->word != Word::commit) answer(obey(*order));
    staging_ = nullptr;
    if (!order) return fail("the job's first node stopped staging");
    Agreement agreement = TRY(Agreement::load(job.workspace));
    if (!has_inputs_ && !job.context().plan.in_place) {
      TRY(Dir::open(job.workspace.scratch()).and_then(remove_contents));
      TRY(prepare_scratch(job, environment, {}, {.paths = split_names(order->text)}));
      TRY(agree_to_all(job.workspace, agreement, false));
    }
    TRY(stage_own_inputs(job, environment));
    TRY(agree_to_all(job.workspace, agreement, true));
    const Anchors anchors = anchors_of(job.workspace);
    std::map<std::string, std::string> lowers;
    for (size_t i = 0; i + 1 < order->words.size(); i += 2) {
      job.workspace.context.layout.environments.push_back(order->words[i]);
      if (anchors.contains(order->words[i + 1]))
        lowers[order->words[i]] = anchors.at(order->words[i + 1]);
    }
    if (request_.cannot_mount) job.workspace.context.layout.environments.clear();
    return stage_view(job, {}, lowers);
  }

  static Strings split_names(const std::string& encoded) {
    return Fields::decode(encoded, "names").value_or(Fields{}).all("name");
  }

  Result<> take_inputs(const Job& job, uint64_t bytes) {
    if (staging_ == nullptr) return {};
    TRY(need_room(job, job.workspace.scratch(), bytes, "the inputs take"));
    Agreement agreement = TRY(Agreement::load(job.workspace));
    TRY(receive(job, [&](ParcelReader& parcel) { return unpack_staged(job, agreement, parcel); }));
    has_inputs_ = true;
    return {};
  }

  // Each piece is answered when it has been used up.
  Result<> receive(const Job& job, const std::function<Result<>(ParcelReader&)>& unpack) {
    CrewOrder piece;
    Fd landed;
    uint64_t used = 0;
    ParcelReader parcel(
        [&](std::span<char> into) -> Result<size_t> {
          while (used == piece.text.size() + piece.landed) {
            answer({});
            unheeded_ = next();
            if (!unheeded_ || unheeded_->word != Word::piece) return 0;
            piece = std::exchange(unheeded_, std::nullopt).value_or(CrewOrder{});
            used = 0;
            if (piece.landed > 0) landed = TRY(open_file(landing_, O_RDONLY));
            if (piece.landed > 0 && TRY(info_of(landed.get(), landing_)).size != piece.landed)
              return fail("sbcast copied only a part of {}", landing_);
          }
          const size_t count = piece.landed > 0 ? TRY(read_at(landed.get(), into, used, landing_))
                                                : piece.text.copy(into.data(), into.size(), used);
          used += count;
          return count;
        },
        anchors_of(job.workspace));
    return unpack(parcel);
  }

  Result<> with_lock(const Job& job, const std::function<Result<>(Agreement&)>& work) {
    const Fd lock = TRY(job.workspace.lock());
    TRY(job.workspace.load());
    umask(job.context().umask);
    if (!agreement_) agreement_.emplace(TRY(Agreement::load(job.workspace)));
    return work(*agreement_);
  }

  // The answer has the parcel, or the path of a file that has it, and the number of links in it.
  Result<> give(const Job& job, Agreement& agreement, const std::string& directory, uint64_t most) {
    Outgoing outgoing = TRY(Outgoing::find(job, agreement));
    if (outgoing.empty()) return {};
    // Without the origin, all has to travel as text.
    std::optional<Result<>> exchange;
    const auto open = [&]() -> const Result<>& {
      return exchange ? *exchange : exchange.emplace(open_exchange(job.context()));
    };
    if (outgoing.bytes() > most) TRY(Result<>(open()));
    const uint64_t links = TRY(outgoing.set_down(directory, most));
    std::string bytes;
    Fd file;
    const std::string path = directory + ".parcel";
    ParcelWriter parcel(
        [&](std::string_view more) -> Result<> {
          bytes += more;
          if (!file && bytes.size() <= kLongestText) return {};
          if (!open()) return bytes.size() <= kLongestWithoutOrigin ? Result<>{} : open();
          if (!file)
            file = TRY(
                TRY(Dir::make(std::string(parent_path(path))))
                    .open_file(std::string(base_name(path)), O_WRONLY | O_CREAT | O_TRUNC, 0600));
          return write_all(file.get(), std::exchange(bytes, ""), path);
        },
        anchors_of(job.workspace));
    TRY(outgoing.pack(parcel));
    answer_.words = {file ? path : "", std::to_string(links)};
    if (file) TRY(file.close(path));
    answer_.text = std::move(bytes);
    answer({});
    unheeded_ = next();
    if (!unheeded_ || unheeded_->word != Word::taken) return {};
    const bool has_arrived =
        has(std::exchange(unheeded_, std::nullopt).value_or(CrewOrder{}).words, request_.node);
    return has_arrived ? outgoing.confirm() : Result<>{};
  }

  static Result<> conclude_here(const Job& job) {
    best_effort(job.workspace.load());
    umask(job.context().umask);
    const Conclusion conclusion = conclude(job);
    if (conclusion.fate == Fate::hold) best_effort(shelter_own_scratch(job));
    return conclusion.failed ? fail("not all of its results have returned") : Result<>{};
  }

  const TaskRequest& request_;
  Config config_;
  Fd room_;
  Fd said_ = memory_file("").value_or(Fd());
  Fd alive_;
  std::optional<Workspace> workspace_;
  std::optional<Agreement> agreement_;
  const Job* staging_ = nullptr;
  bool has_inputs_ = false;
  std::string landing_;
  std::string spool_;
  std::optional<CrewOrder> unheeded_;
  CrewAnswer answer_;
  std::jthread promise_;
};

}  // namespace

void serve_as_agent(const TaskRequest& request, Fd room) { Agent(request, std::move(room)).run(); }

}  // namespace stagehand
