// Only root can list a store, so that its users do not learn who ran which job. They find their own
// runs in STORE/users/UID, and everyone's reservations, without the jobs' numbers, in
// STORE/promises.
#pragma once

#include "store/run.hpp"
#include "sys/dir.hpp"

namespace stagehand::root {

// Makes a directory for the user. It is opened before it is given away, and must be the one that
// root has just made: the parent may be writable by anyone.
Result<FileInfo> make_for_user(const Dir& parent, const std::string& name, const Identity& user);

Result<> enter_in_lists(const Dir& store, const Run& run);
// Does that for each run of a store that anyone can list, as up to format 2, and then closes it.
Result<> close_to_others(const Dir& store);

}  // namespace stagehand::root
