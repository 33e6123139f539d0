#include "job/nodes/fleet.hpp"

#include <unistd.h>

#include <algorithm>

#include "stage/in/stage_in.hpp"
#include "stage/nodes/incoming.hpp"
#include "stage/nodes/inputs_parcel.hpp"
#include "stage/nodes/outgoing.hpp"
#include "stage/order.hpp"
#include "sys/file_system.hpp"
#include "sys/messages.hpp"

namespace stagehand {

namespace {

std::string anchor_of(const CacheVersion& version) {
  return text("{}.{}", version.key, version.id());
}

// The most that each may have, so that all together have no more than `all`.
uint64_t fair_share(std::vector<uint64_t> wishes, uint64_t all) {
  std::ranges::sort(wishes);
  for (size_t left = wishes.size(); const uint64_t wish : wishes) {
    if (wish > all / left) return all / left;
    all -= wish;
    --left;
  }
  return INT64_MAX;
}

}  // namespace

Fleet::Fleet(const Job& job, const TaskRequest& request, Company company)
    : job_(job), request_(request), company_(std::move(company)) {}

// The job's own variables would be taken for options of the step.
Result<Crew> Fleet::call(const std::vector<Party>& parties, const CrewOrder& greeting) {
  Environment environment;
  for (const auto& name : request_.environment.names()) {
    const bool is_needed = has({"PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF",
                                "SLURM_CONF_SERVER", "SLURM_HET_SIZE", "SLURM_RESTART_COUNT"},
                               name) ||
                           name.starts_with("SLURM_JOB_ID");
    if (is_needed) environment.set(name, request_.environment.get(name));
  }
  environment.set(variable::kPlan, request_.plan);
  environment.set(variable::kOwner, request_.owner);
  environment.set(variable::kAgent, "1");
  return Crew::start(parties, environment, job_.workspace.directory().path(), greeting, fault_);
}

void Fleet::pass_on_what_was_said() {
  if (crew_) best_effort(write_all(STDERR_FILENO, crew_->take_said(), ""));
}

Result<> Fleet::greet(const Context& context) {
  CrewOrder hello{
      .word = Word::hello, .text = encode_context(context), .environment = request_.environment};
  for (size_t place = 0; place < company_.order.size(); ++place)
    hello.environment.set(variable::kPlace + company_.order[place], std::to_string(place));
  auto crew = call(company_.others, hello);
  if (!crew && crew.error().code != kNodeRefused) crew = call(company_.others, hello);
  // A script that works in scratch would miss what its steps write on the others.
  if (!crew &&
      (crew.error().code == kNodeRefused || (request_.is_script && context.layout.starts_inside)))
    return within("one of the job's nodes cannot be staged", crew.error());
  if (crew) crew_.emplace(std::move(*crew));
  is_apart_ = !crew;
  if (is_apart_)
    warn("the job's other nodes cannot be reached by a step, so each reads its inputs itself: " +
         crew.error().message);
  return {};
}

Result<> Fleet::be_in_touch() {
  if (crew_ && !crew_->is_lost() && crew_->tell({Word::taken})) return {};
  crew_.reset();
  crew_.emplace(TRY(call(company_.others, {Word::visit})));
  return {};
}

// sbcast reaches all the nodes of a step, so where only some lack an entry they get a step of their
// own.
Result<> Fleet::send_versions() {
  for (const auto& version : versions_in_use(job_.workspace)) {
    if (!crew_ || has(sent_versions_, anchor_of(version))) continue;
    Strings lacking;
    const auto answers = TRY(crew_->ask({Word::has, {version.key, version.id()}}));
    for (const auto& answer : answers) {
      if (!answer.words.empty() || !answer.error.empty()) lacking.push_back(answer.node);
    }
    std::vector<Party> parties = company_.others;
    for (auto& party : parties)
      std::erase_if(party.nodes, [&](const std::string& node) { return !has(lacking, node); });
    std::erase_if(parties, [](const Party& party) { return party.nodes.empty(); });
    if (!lacking.empty()) {
      std::optional<Crew> some;
      if (lacking.size() < answers.size()) some.emplace(TRY(call(parties, {Word::visit})));
      const Tree tree = TRY(list_tree(version.tree()));
      TRY((some ? *some : *crew_)
              .send({Word::version, {version.key, version.id(), std::to_string(room_for(tree))}},
                    {}, [&](ParcelWriter& parcel) { return pack_version(version, tree, parcel); }));
    }
    sent_versions_.push_back(anchor_of(version));
  }
  return {};
}

Result<> Fleet::send_inputs() {
  if (!crew_ || !agreement_) return {};
  TRY(send_versions());
  const Tree tree = TRY(list_tree(job_.workspace.scratch(), [&](const std::string& name) {
    return !name.empty() &&
           (agreement_->is_own_checkpoint(name) || job_.context().layout.is_sites(name));
  }));
  return crew_->send(
      {Word::inputs, {std::to_string(room_for(tree))}}, anchors_of(job_.workspace),
      [&](ParcelWriter& parcel) { return pack_inputs(job_.workspace, tree, *agreement_, parcel); });
}

Result<> Fleet::stage(const Strings& mentioned) {
  const auto start = Clock::now();
  TRY(job_.workspace.load());
  Agreement& agreement = agreement_.emplace(TRY(Agreement::load(job_.workspace)));
  const auto sent = send_inputs();
  if (!sent)
    warn("the inputs could not be sent to the job's other nodes, which read them for themselves: " +
         sent.error().message);
  if (!sent) TRY(agree_to_all(job_.workspace, agreement, false));
  TRY(stage_own_inputs(job_, request_.environment));
  TRY(agree_to_all(job_.workspace, agreement, true));
  if (!crew_) return {};
  CrewOrder commit{.word = Word::commit, .text = Fields().add_all("name", mentioned).encode()};
  const Context& context = job_.context();
  for (size_t index = 0; index < context.layout.environments.size(); ++index) {
    const std::string lower =
        read_link(join_path(job_.workspace.overlay_path(index), "lower")).value_or("");
    commit.words.push_back(context.layout.environments[index]);
    commit.words.push_back(
        anchor_of({std::string(base_name(path_above(lower, 2))), std::string(parent_path(lower))}));
  }
  const auto committed = crew_->tell(commit);
  pass_on_what_was_said();
  if (!committed) return within("one of the job's nodes cannot be staged", committed.error());
  const bool has_files = !context.plan.inputs.empty() || !context.layout.environments.empty();
  if (has_files)
    say(text("staged the same files on {} in {:.1f} s", count_of(company_.nodes - 1, "other node"),
             seconds_since(start)));
  if (!request_.is_script ||
      (final_order(context).empty() && !context.layout.has_view() && !context.layout.starts_inside))
    crew_.reset();
  is_apart_ = !crew_;
  return {};
}

Result<> Fleet::scatter() {
  if (is_apart_ || !job_.context().layout.starts_inside || !agreement_) return {};
  const Fd lock = TRY(job_.workspace.lock());
  Outgoing outgoing = TRY(Outgoing::find(job_, *agreement_));
  if (outgoing.empty()) return {};
  const auto send = [&](bool may_broadcast) -> Result<> {
    TRY(be_in_touch());
    TRY(send_versions());
    if (!crew_) return {};
    return crew_->send({Word::changes}, anchors_of(job_.workspace),
                       std::bind_front(&Outgoing::pack, &outgoing), may_broadcast);
  };
  auto sent = send(true);
  if (!sent && outgoing.bytes() > kLongestText) sent = send(false);
  pass_on_what_was_said();
  if (!sent) return within("the step's nodes cannot be given the job's files", sent.error());
  return outgoing.confirm();
}

Result<Strings> Fleet::take(const CrewAnswer& answer) {
  const std::string& path = answer.words.at(0);
  const Fd file = path.empty() ? TRY(memory_file(answer.text)) : TRY(open_file(path, O_RDONLY));
  uint64_t used = 0;
  ParcelReader parcel(
      [&](std::span<char> into) {
        return read_at(file.get(), into, used, path).map([&](size_t count) {
          used += count;
          return count;
        });
      },
      anchors_of(job_.workspace));
  auto conflicts = agreement_ ? take_from_peer(job_, *agreement_, answer.node, parcel) : Strings{};
  unlink(path.c_str());
  if (answer.words.at(1) != "0" && !std::exchange(has_linked_, true)) {
    const Context& context = job_.context();
    if (context.handles_links.value_or(false))
      warn(
          text("{} has no room for what the other nodes wrote, so their largest files are links "
               "into {}; use 'tar -h' or 'cp -L' to get the files themselves",
               context.node, context.exchange()));
    else
      say(
          text("the nodes wrote more than {} in a step (transfer.gather), so until the job ends "
               "their largest files are links into {}",
               format_size(job_.config.transfer.gather), context.exchange()));
  }
  return conflicts;
}

// A link will not do for a script that would take it for the file.
uint64_t Fleet::room_to_gather() const {
  const FileSystem disk =
      Dir::open(job_.workspace.scratch()).and_then(file_system_of).value_or(FileSystem{});
  // Files in memory count against the job's.
  const bool is_needed = job_.context().handles_links.value_or(false) && !disk.in_memory;
  return std::min(disk.free / 2, is_needed ? UINT64_MAX : job_.config.transfer.gather);
}

Result<> Fleet::gather() {
  if (is_apart_ || !job_.context().layout.starts_inside) return {};
  const Fd lock = TRY(job_.workspace.lock());
  TRY(be_in_touch());
  if (!crew_) return {};
  Strings writers;
  std::vector<uint64_t> weights;
  for (const auto& answer : TRY(crew_->ask({Word::weigh}))) {
    if (answer.words.empty() && answer.error.empty()) continue;
    writers.push_back(answer.node);
    weights.push_back(answer.words.empty() ? 0 : to_integer(answer.words[0]).value_or(0));
  }
  if (writers.empty()) return {};
  const std::string directory = join_path(job_.context().exchange(), std::to_string(++gatherings_));
  CrewOrder taken{Word::taken};
  Strings conflicts;
  Problems problems;
  for (const auto& answer :
       TRY(crew_->ask({Word::gather,
                       {directory, std::to_string(fair_share(weights, room_to_gather()))},
                       join(writers, ",")}))) {
    if (answer.error.empty() && answer.words.empty()) continue;
    const auto more = answer.error.empty() ? take(answer) : fail("{}", answer.error);
    if (!more)
      problems.add(within("what the step wrote on " + answer.node +
                              " cannot be copied to the node that runs the script",
                          more.error())
                       .value());
    if (more) taken.words.push_back(answer.node);
    for (auto& name : more.value_or(Strings{})) add_once(conflicts, std::move(name));
  }
  // A node that has sent a parcel holds its lock until it hears.
  auto confirmed = taken.words.empty() && problems.count == 0 ? Result<>{} : crew_->tell(taken);
  pass_on_what_was_said();
  for (const auto& node : confirmed&& agreement_ ? taken.words : Strings{})
    agreement_->forget_appends(node);
  has_conflicts_ = has_conflicts_ || !conflicts.empty();
  if (!conflicts.empty())
    return fail("{}{}", shared_file_message(conflicts),
                problems.count == 0 ? "" : "; also, " + problems.result().error().message);
  TRY(problems.result());
  return confirmed;
}

// The script may never hear of a failure, since mpirun does not pass on that of its srun.
Result<> Fleet::gather_after_step() {
  auto gathered = gather();
  has_missed_files_ = has_missed_files_ || !gathered;
  return gathered;
}

Result<> Fleet::conclude(bool may_call_again) {
  if (is_apart_ || (!may_call_again && (!crew_ || !crew_->tell({Word::taken})))) return {};
  const bool had_conflicts = has_conflicts_;
  // What cannot come here goes straight to the origin.
  if (const auto gathered = gather(); !gathered && has_conflicts_ != had_conflicts)
    complain(gathered.error().message);
  TRY(be_in_touch());
  auto concluded = crew_ ? crew_->tell({Word::conclude}) : Result<>{};
  pass_on_what_was_said();
  crew_.reset();
  if (concluded && has_conflicts_)
    return fail("the job fails, since its nodes wrote different versions of a file");
  if (concluded && has_missed_files_)
    return fail("the job fails, since its script did not get all the files that a step wrote");
  return concluded;
}

}  // namespace stagehand
