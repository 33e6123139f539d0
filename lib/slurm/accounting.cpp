#include "slurm/accounting.hpp"

#include <span>

#include "slurm/slurm_command.hpp"
#include "sys/units.hpp"

namespace stagehand {

namespace {

Result<std::vector<Strings>> ask_sacctmgr(Strings words, const Strings& columns) {
  words.insert(words.begin(), {"sacctmgr", "--noheader", "--parsable2", "--readonly", "show"});
  words.push_back("format=" + join(columns, ","));
  std::vector<Strings> rows;
  for (const auto& line : TRY(ask_slurm(words))) {
    if (Strings row = parsable_fields(line, columns.size()); !row.empty())
      rows.push_back(std::move(row));
  }
  return rows;
}

// From the columns MaxWall and MaxTRESPerNode, and then any that one job cannot pass.
AccountingLimits limits_in(std::span<const std::string> columns) {
  AccountingLimits limits;
  const auto lower_to = [&](const char* key, std::optional<int64_t> amount) {
    if (amount)
      limits.numbers[key] =
          std::min(limits.numbers.try_emplace(key, *amount).first->second, *amount);
  };
  if (const auto time = columns[0].empty() ? fail("none") : parse_time(columns[0]))
    lower_to("time", time->count() / 60);
  lower_to("memory_per_node", tres_amount(columns[1], "mem"));
  for (const auto& list : columns.subspan(2)) {
    lower_to("memory", tres_amount(list, "mem"));
    lower_to("gpus", tres_amount(list, "gres/gpu"));
  }
  return limits;
}

}  // namespace

Strings parsable_fields(std::string_view line, size_t count) {
  Strings fields;
  for (size_t bar = 0; fields.size() + 1 < count; line.remove_prefix(bar + 1)) {
    bar = line.find('|');
    if (bar == std::string_view::npos) return {};
    fields.emplace_back(line.substr(0, bar));
  }
  fields.emplace_back(line);
  return fields;
}

std::optional<int64_t> tres_amount(std::string_view list, std::string_view name) {
  const auto value = value_in(split(list, ","), name);
  if (!value || name != "mem") return to_integer(value.value_or(""));
  const auto bytes = parse_size(*value);
  return bytes ? std::optional<int64_t>(*bytes / kMebibyte) : std::nullopt;
}

Result<Accounting> ask_accounting(const SlurmSettings& controller) {
  Accounting known;
  known.operators = split(controller.get("SlurmUser"), "(");
  known.operators.resize(1);
  if (!holds(controller.get("AccountingStorageType"), "slurmdbd")) return known;
  known.enforced = holds_any(controller.get("AccountingStorageEnforce"), {"limits", "safe"});
  for (const auto& row : TRY(ask_sacctmgr({"qos"}, {"Name", "Flags", "MaxWall", "MaxTRESPerNode",
                                                    "MaxTRES", "MaxTRESPerUser", "GrpTRES"}))) {
    known.qos[row[0]] = limits_in(std::span(row).subspan(2));
    known.qos[row[0]].over_partition = holds(row[1], "OverPartQOS");
  }
  // An account comes before its users, and each line shows what it inherits.
  for (const auto& row :
       TRY(ask_sacctmgr({"associations", "cluster=" + controller.get("ClusterName")},
                        {"Account", "User", "ParentName", "QOS", "MaxWall", "MaxTRESPerNode",
                         "MaxTRES", "GrpTRES"}))) {
    if (!row[2].empty() && row[1].empty()) known.parents[row[0]] = row[2];
    AccountingLimits limits = limits_in(std::span(row).subspan(4));
    if (!holds(row[3], ",")) limits.qos = row[3];
    if (row[1].empty() || limits != known.associations[row[0] + " "])
      known.associations[row[0] + " " + row[1]] = limits;
  }
  for (const auto& row : TRY(ask_sacctmgr({"users"}, {"User", "AdminLevel"}))) {
    if (has({"Operator", "Administrator"}, row[1])) known.operators.push_back(row[0]);
  }
  return known;
}

}  // namespace stagehand
