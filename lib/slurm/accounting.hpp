// What slurmdbd knows that the policy needs.
#pragma once

#include <map>
#include <set>

#include "slurm/slurm_files.hpp"
#include "sys/result.hpp"

namespace stagehand {

// As the class Limits in policy/accounting.lua, in minutes and megabytes.
struct AccountingLimits {
  std::map<std::string, int64_t> numbers;
  std::map<std::string, std::string> names;
  std::set<std::string> flags;

  bool operator==(const AccountingLimits&) const = default;
};

struct Accounting {
  std::map<std::string, std::string> parents;
  std::map<std::string, AccountingLimits> qos;
  std::map<std::string, AccountingLimits> associations;  // by "ACCOUNT USER[ PARTITION]"
  Strings operators;
  bool enforced = false;
  bool needs_association = false;
};

// On a cluster without slurmdbd, it has only SlurmUser.
Result<Accounting> ask_accounting(const SlurmSettings& controller);

// The amount in a list such as "cpu=4,mem=8G,gres/gpu=1". Memory is in megabytes.
std::optional<int64_t> tres_amount(std::string_view list, std::string_view name);

}  // namespace stagehand
