#include "cli/policy/lua.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "sys/path.hpp"
#include "sys/process.hpp"

namespace stagehand::cli {
namespace {

// As Debian and Red Hat name them, with the one that Slurm's plugin links to first.
Strings library_names(std::string_view plugin_path) {
  Strings names;
  for (const char* version : {"5.4", "5.3", "5.2", "5.1"}) {
    names.push_back(text("liblua{}.so.0", version));
    names.push_back(text("liblua-{}.so", version));
  }
  for (const auto& directory : split(plugin_path, ":")) {
    const auto plugin = read_file(join_path(directory, "job_submit_lua.so"));
    if (!plugin) continue;
    std::ranges::stable_partition(
        names, [&](const std::string& name) { return plugin->find(name) != std::string::npos; });
    break;
  }
  return names;
}

template <class Function>
Function* find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

Result<std::string> run_in(void* library, const std::string& code) {
  auto* new_state = find<void*()>(library, "luaL_newstate");
  auto* open_libraries = find<void(void*)>(library, "luaL_openlibs");
  auto* load = find<int(void*, const char*)>(library, "luaL_loadstring");
  auto* to_string = find<const char*(void*, int, size_t*)>(library, "lua_tolstring");
  auto* call_5_1 = find<int(void*, int, int, int)>(library, "lua_pcall");
  auto* call = find<int(void*, int, int, int, intptr_t, void*)>(library, "lua_pcallk");
  if (new_state == nullptr || open_libraries == nullptr || load == nullptr ||
      to_string == nullptr || (call == nullptr && call_5_1 == nullptr)) {
    return fail("the Lua library lacks a function that Lua 5.1 to 5.4 have");
  }
  void* state = new_state();
  if (state == nullptr) return cannot("start", "Lua", ENOMEM);
  open_libraries(state);
  int status = load(state, code.c_str());
  if (status == 0)
    status = call != nullptr ? call(state, 0, 1, 0, 0, nullptr) : call_5_1(state, 0, 1, 0);
  const char* top = to_string(state, -1, nullptr);
  if (status != 0) return fail("{}", top == nullptr ? "an error without a message" : top);
  return top == nullptr ? "" : top;
}

}  // namespace

Result<std::string> run_lua(const std::string& code, std::string_view plugin_path, Seconds limit) {
  for (const auto& name : library_names(plugin_path)) {
    // Global, as in slurmctld: the C modules that a site's script requires look for Lua there.
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
      return run_forked([&] { return run_in(library, code); }, limit);
    }
  }
  return Failure(Error{"no Lua library is installed here", ENOENT});
}

}  // namespace stagehand::cli
