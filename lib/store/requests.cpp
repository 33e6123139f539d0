#include "store/requests.hpp"

#include "sys/path.hpp"

namespace stagehand {

void add_identity(Fields& fields, const Identity& identity) {
  for (const gid_t group : identity.groups) fields.add_number("also", group);
  fields.add_number("user", identity.user).add_number("group", identity.group);
}

Result<Identity> identity_in(const Fields& fields) {
  // A missing number must never be read as root's.
  if (fields.number("user", -1) < 0 || fields.number("group", -1) < 0) {
    return fail("it names no user");
  }
  Identity identity{static_cast<uid_t>(fields.number("user")),
                    static_cast<gid_t>(fields.number("group"))};
  for (const auto& group : fields.all("also")) {
    if (const auto number = to_integer(group)) identity.groups.push_back(*number);
  }
  return identity;
}

std::string JobOnNode::index_path() const {
  // Clusters that share a machine have different configuration files.
  return join_path(run_dir, text("{}.{}.{}", job, node, digest(config_path)));
}

Fields JobOnNode::fields() const {
  Fields all;
  all.add("config", config_path).add("run_dir", run_dir).add("node", node).add_number("job", job);
  all.add("owner", owner).add_number("restarts", restarts);
  all.add_number("asked", asked ? 1 : 0).add_number("batch", is_batch ? 1 : 0);
  all.add("slurm_conf", slurm_conf);
  add_identity(all, identity);
  return all;
}

JobOnNode JobOnNode::from(const Fields& fields) {
  return {.config_path = fields.get("config"),
          .run_dir = fields.get("run_dir"),
          .node = fields.get("node"),
          .job = static_cast<uint32_t>(fields.number("job")),
          .identity = identity_in(fields).value_or(Identity{}),
          .owner = fields.get("owner"),
          .restarts = fields.number("restarts"),
          .asked = fields.number("asked") != 0,
          .is_batch = fields.number("batch") != 0,
          .slurm_conf = fields.get("slurm_conf")};
}

Fields TaskRequest::fields() const {
  Fields all;
  all.add("job", job).add("node", node).add("plan", plan).add("run", run).add("owner", owner);
  all.add("config", config_path).add("config_text", config_text);
  all.add_number("batch", is_batch ? 1 : 0).add_number("owns", owns ? 1 : 0);
  all.add_number("gpu", checks_gpu ? 1 : 0).add_number("supervised", supervised);
  all.add_number("tasks", tasks).add_number("local_task", local_task);
  all.add_all("argument", arguments).add_all("variable", environment);
  return all;
}

TaskRequest TaskRequest::from(const Fields& fields) {
  return {.job = fields.get("job"),
          .node = fields.get("node"),
          .plan = fields.get("plan"),
          .config_path = fields.get("config"),
          .config_text = fields.get("config_text"),
          .run = fields.get("run"),
          .owner = fields.get("owner"),
          .is_batch = fields.number("batch") != 0,
          .owns = fields.number("owns") != 0,
          .checks_gpu = fields.number("gpu") != 0,
          .tasks = fields.number("tasks"),
          .local_task = fields.number("local_task"),
          .supervised = fields.number("supervised"),
          .arguments = fields.all("argument"),
          .environment = fields.all("variable")};
}

Fields TaskReply::fields() const {
  Fields all;
  all.add("directory", directory).add("command", command).add_all("variable", assignments);
  return all.add_number("exit", exit_code);
}

TaskReply TaskReply::from(const Fields& fields) {
  return {.exit_code = fields.number("exit", kNoInput),
          .directory = fields.get("directory"),
          .command = fields.get("command"),
          .assignments = fields.all("variable")};
}

}  // namespace stagehand
