// The part that a process plays in a run.
#include "job/role.hpp"

#include "harness.hpp"

using namespace stagehand;

namespace {

// `words` are the request's facts, and variables without their prefix.
TaskRequest request_with(const std::string& words) {
  TaskRequest request{.run = "/store/7.n1.a", .owner = "job"};
  for (const auto& word : split(words, " ")) {
    if (word == "batch") request.is_batch = true;
    if (word == "owns") request.owns = true;
    if (word == "step") request.owner = "3";
    if (word == "second") request.local_task = 1;
    if (const size_t at = word.find('='); at != std::string::npos)
      request.environment.set("SLURM_STAGEHAND_" + word.substr(0, at), word.substr(at + 1));
  }
  return request;
}

std::string spelled(const Role& role) {
  const Strings kinds{"owner", "joiner", "agent", "contained", "observer"};
  const Strings spans{"job", "step", "command"};
  const Strings callers{"unstaged", "other", "this"};
  return text("{} {} {} {}{}{}", kinds[static_cast<size_t>(role.kind)],
              spans[static_cast<size_t>(role.span)], callers[static_cast<size_t>(role.caller)],
              role.origin, role.place ? " at " + *role.place : "", role.is_first ? "" : " second");
}

}  // namespace

TEST(a_role_follows_from_the_request_the_launcher_and_the_directory) {
  const std::string here = " SCRATCH=/scr/7 ORIGIN=/home/a WORKSPACE=/store/7.n1.a/work";
  const std::string afar = " SCRATCH=/scr/7 ORIGIN=/home/a WORKSPACE=/store/7.n2.b/work";
  struct Row {
    Launcher launcher;
    std::string request, directory, role;
  };
  using enum Launcher;
  const std::vector<Row> table{
      {plugin, "batch owns", "/d", "owner job unstaged /d"},
      {plugin, "batch owns" + afar, "/scr/7/x", "owner job unstaged /scr/7/x"},
      {plugin, "batch", "/d", "joiner job unstaged /d"},  // under scratch.always
      {plugin, "owns second", "/d", "owner job unstaged /d second"},
      {plugin, "", "/d", "joiner job unstaged /d"},  // srun --jobid
      {plugin, "ORIGIN=/home/a", "/d", "joiner job unstaged /home/a"},
      {plugin, "ORIGIN=relative", "/d", "joiner job unstaged /d"},
      {plugin, here, "/scr/7/x", "joiner job this /home/a at x"},
      {plugin, here, "/scr/70", "joiner job this /home/a"},
      {plugin, afar, "/scr/7", "joiner job other /home/a at "},
      {plugin, "owns step", "/d", "owner step unstaged /d"},
      {plugin, "owns step" + afar, "/d", "owner step other /d"},
      {plugin, "owns step" + afar, "/scr/7/x", "owner step other /home/a at x"},
      {plugin, "step" + afar, "/d", "joiner step other /home/a"},
      {plugin, "AGENT=1", "/d", "agent job unstaged /d"},
      {plugin, "owns PEEK=1", "/d", "observer job unstaged /d"},
      {root, "batch owns", "/d", "contained job unstaged /d"},
      {root, "AGENT=1" + here, "/scr/7/x", "contained job this /home/a at x"},
      {shell, "step", "/d", "owner command unstaged /d"},
      {shell, "step AGENT=1" + here, "/scr/7/x", "owner command unstaged /scr/7/x"},
  };
  for (const auto& row : table) {
    const Role role = role_of(request_with(row.request), row.launcher, row.directory);
    EXPECT_EQ(row.request + ": " + spelled(role), row.request + ": " + row.role);
  }
}

TEST(a_place_in_the_callers_scratch_outranks_one_in_the_origin) {
  const auto place = [](const std::string& directory) {
    return role_of(request_with("SCRATCH=/home/a/scr"), Launcher::plugin, directory)
        .place_in("/home/a")
        .value_or("none");
  };
  EXPECT_EQ(place("/home/a/scr/x"), "x");
  EXPECT_EQ(place("/home/a/y"), "y");
  EXPECT_EQ(place("/home/b"), "none");
}
