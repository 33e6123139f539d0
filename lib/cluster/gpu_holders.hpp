// Which job has which GPU.
#pragma once

#include <map>
#include <vector>

#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

struct Tenant {
  std::string job;  // "12", or "12_3" for an array task
  std::string user;
  std::string time_left;  // as squeue has it
  // The indexes on each line of scontrol's that may be about this job and node. There is one,
  // unless somebody's job name or comment holds more.
  std::vector<std::vector<size_t>> claims{};
};

// The jobs on each node that this user may see.
using Tenants = std::map<std::string, std::vector<Tenant>>;
Result<Tenants> ask_tenants();

// Of a GPU that is in use. Null if that cannot be told.
const Tenant* holder_of(const std::vector<Tenant>& tenants, size_t index);

}  // namespace stagehand
