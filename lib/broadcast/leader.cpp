#include "broadcast/leader.hpp"

#include <algorithm>

#include "broadcast/inputs.hpp"
#include "slurm/sent_away.hpp"
#include "stage/in/cached_path.hpp"
#include "stage/results/delivery.hpp"
#include "sys/messages.hpp"

namespace stagehand {

// A path on this node's own disk may have other files on the next.
static bool is_sent(const CachedPath& cached) { return is_remote(cached.path); }

// The job's own variables would be taken for options of the step.
Result<AgentStep> Leader::call(const Workspace& workspace, const std::vector<Component>& components,
                               const AgentRequest& greeting) {
  Environment environment;
  for (const auto& name : request_.environment.names()) {
    const bool is_needed =
        has({"PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_HET_SIZE",
             "SLURM_RESTART_COUNT", kAllRestarts},
            name) ||
        name.starts_with("SLURM_JOB_ID");
    if (is_needed) environment.set(name, request_.environment.get(name));
  }
  environment.set(variable::kPlan, request_.plan);
  environment.set(variable::kOwner, request_.owner);
  environment.set(variable::kAgent, "1");
  const auto start = [&] {
    return AgentStep::start(components, environment, workspace.directory().path(), greeting,
                            fault_);
  };
  auto step = start();
  return step || step.error().code == kNodeRefused ? std::move(step) : start();
}

Result<bool> Leader::greet(const Workspace& workspace) {
  const Context& context = workspace.context;
  AgentRequest hello{
      .verb = Verb::hello, .text = encode_context(context), .environment = request_.environment};
  for (size_t place = 0; place < nodes_.all.size(); ++place)
    hello.environment.set(variable::kPlace + nodes_.all[place], std::to_string(place));
  auto step = call(workspace, nodes_.others, hello);
  if (step) {
    staging_.emplace(std::move(*step));
    return true;
  }
  // The exit code of a script that works in scratch has to cover the other nodes' results.
  if (context.plan.needs_scratch() &&
      (step.error().code == kNodeRefused || (request_.is_script && context.layout.starts_inside)))
    return within("one of the job's nodes cannot be staged", step.error());
  warn("the job's other nodes cannot be reached by a step, so each reads its inputs itself: " +
       step.error().message);
  return false;
}

// sbcast reaches all the nodes of a step, so where only some lack an entry they get a step of their
// own.
Result<> Leader::send_version(const Workspace& workspace, AgentStep& step,
                              const CacheVersion& version) {
  Strings lacking;
  const auto replies = TRY(step.ask({Verb::has, {version.key, version.id()}}));
  for (const auto& reply : replies) {
    if (!reply.words.empty() || !reply.error.empty()) lacking.push_back(reply.node);
  }
  if (lacking.empty()) return {};
  std::vector<Component> components = nodes_.others;
  for (auto& component : components)
    std::erase_if(component.nodes, [&](const std::string& node) { return !has(lacking, node); });
  std::erase_if(components, [](const Component& component) { return component.nodes.empty(); });
  std::optional<AgentStep> some;
  if (lacking.size() < replies.size())
    some.emplace(TRY(call(workspace, components, {Verb::visit})));
  return (some ? *some : step)
      .send({Verb::version, {version.key, version.id()}}, TRY(parcel_of_version(version)));
}

Result<> Leader::send_inputs(const Workspace& workspace, AgentStep& step) {
  Strings own;
  for (const auto& cached : workspace.context.layout.cached) {
    if (!is_sent(cached)) own.push_back(cache_key(cached.kind, cached.path));
  }
  for (const auto& version : versions_in_use(workspace)) {
    if (!has(own, version.key)) TRY(send_version(workspace, step, version));
  }
  return step.send({Verb::inputs}, TRY(parcel_of_inputs(workspace)));
}

Result<> Leader::stage_others(const Workspace& workspace, const Strings& mentioned) {
  const auto start = Clock::now();
  auto step = std::exchange(staging_, std::nullopt);
  if (!step) return {};
  if (const auto sent = send_inputs(workspace, *step); !sent)
    warn("the inputs could not be sent to the job's other nodes, which read them for themselves: " +
         sent.error().message);
  AgentRequest commit{
      .verb = Verb::commit,
      .text =
          Fields()
              .add_all("name", mentioned)
              .add_all("linked", workspace.context.linked)
              .add("containers",
                   to_field(workspace.context.container_use.value_or(ContainerUse::binds_scratch)))
              .encode()};
  const Context& context = workspace.context;
  for (size_t index = 0; index < context.layout.cached.size(); ++index) {
    const std::string lower =
        read_link(join_path(workspace.overlay_path(index), "lower")).value_or("");
    commit.words.push_back(to_field(context.layout.cached[index]));
    commit.words.push_back(anchor_of(CacheVersion::of_tree(lower)));
  }
  if (const auto committed = step->tell(commit); !committed)
    return context.plan.needs_scratch()
               ? within("one of the job's nodes cannot be staged", committed.error())
               : Result<>{};
  if (!context.plan.inputs.empty() || !context.layout.cached.empty())
    say(text("staged the same files on {} in {:.1f} s",
             count_of(nodes_.all.size() - 1, "other node"), seconds_since(start)));
  return {};
}

Result<> Leader::conclude_others(Workspace& workspace) {
  const Context& context = workspace.context;
  if (final_rule(context).empty() && !context.layout.has_view() && !context.layout.starts_inside)
    return {};
  auto step = call(workspace, nodes_.others, {Verb::visit});
  // Slurm is ending the job, though its signal may not have come yet.
  if (!step && holds_any(step.error().message, {"completing", "expired", "pending"})) return {};
  if (!step) {
    return within(
        "the results of the job's other nodes are left to their epilogs, and the job "
        "cannot tell whether they arrive",
        step.error());
  }
  // A pattern that matches on one node has not missed on the others.
  Strings matched;
  if (context.layout.starts_inside && !context.plan.results.empty()) {
    matched = matched_results(workspace);
    for (const auto& reply : TRY(step->ask({Verb::match}))) {
      for (const auto& entry : reply.words) add_once(matched, entry);
    }
    best_effort(note_matched(workspace, matched));
  }
  return step->tell({Verb::conclude, matched});
}

}  // namespace stagehand
