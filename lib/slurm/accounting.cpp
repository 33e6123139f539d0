#include "slurm/accounting.hpp"

#include <span>

#include "slurm/slurm_command.hpp"
#include "sys/units.hpp"

namespace stagehand {

namespace {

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

constexpr std::pair<const char*, const char*> kLimitedTres[] = {
    {"memory", "mem"}, {"gpus", "gres/gpu"}, {"cpus", "cpu"}, {"nodes", "node"}};

// From the columns MaxWall and MaxTRESPerNode, and then any that one job cannot pass.
AccountingLimits limits_in(std::span<const std::string> columns) {
  AccountingLimits limits;
  const auto lower_to = [&](const std::string& key, std::optional<int64_t> amount) {
    if (amount)
      limits.numbers[key] =
          std::min(limits.numbers.try_emplace(key, *amount).first->second, *amount);
  };
  if (const auto time = columns[0].empty() ? fail("none") : parse_time(columns[0]))
    lower_to("time", time->count() / 60);
  for (const auto& [key, tres] : kLimitedTres) {
    lower_to(text("{}_per_node", key), tres_amount(columns[1], tres));
    for (const auto& list : columns.subspan(2)) lower_to(key, tres_amount(list, tres));
  }
  return limits;
}

// An account comes before its users, and each line shows what it inherits.
Result<> ask_associations(const std::string& cluster, Accounting& known) {
  std::map<std::string, AccountingLimits> of_users;
  Strings by_partition;
  for (const auto& row :
       TRY(ask_sacctmgr({"associations", "cluster=" + cluster},
                        {"Account", "User", "Partition", "ParentName", "QOS", "DefaultQOS",
                         "MaxWall", "MaxTRESPerNode", "MaxTRES", "GrpTRES"}))) {
    const std::string key = row[0] + " " + row[1];
    if (!row[3].empty() && row[1].empty()) known.parents[row[0]] = row[3];
    AccountingLimits limits = limits_in(std::span(row).subspan(6));
    if (!row[4].empty()) limits.names["allowed_qos"] = row[4];
    if (const std::string& qos = row[5].empty() ? row[4] : row[5]; !qos.empty() && !holds(qos, ","))
      limits.names["qos"] = qos;
    if (!row[2].empty()) by_partition.push_back(key);
    (row[1].empty() || !row[2].empty() ? known.associations
                                       : of_users)[row[2].empty() ? key : key + " " + row[2]] =
        limits;
  }
  for (const auto& key : by_partition) {
    of_users.try_emplace(key, AccountingLimits{{}, {}, {"only_by_partition"}})
        .first->second.flags.insert("by_partition");
  }
  for (const auto& [key, limits] : of_users) {
    if (limits != known.associations[key.substr(0, key.rfind(' ') + 1)])
      known.associations[key] = limits;
  }
  return {};
}

}  // namespace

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
  known.needs_association = holds(controller.get("AccountingStorageEnforce"), "associations");
  for (const auto& row :
       TRY(ask_sacctmgr({"qos"}, {"Name", "Flags", "MinTRES", "MaxWall", "MaxTRESPerNode",
                                  "MaxTRES", "MaxTRESPerUser", "GrpTRES"}))) {
    AccountingLimits& qos = known.qos[row[0]] = limits_in(std::span(row).subspan(3));
    for (const auto& [key, tres] : kLimitedTres) {
      if (const auto least = tres_amount(row[2], tres)) qos.numbers[text("least_{}", key)] = *least;
    }
    if (holds(row[1], "OverPartQOS")) qos.flags.insert("over_partition");
    if (holds(row[1], "PartitionTimeLimit")) qos.flags.insert("lifts_max_time");
  }
  TRY(ask_associations(controller.get("ClusterName"), known));
  for (const auto& row : TRY(ask_sacctmgr({"users"}, {"User", "AdminLevel"}))) {
    if (has({"Operator", "Administrator"}, row[1])) known.operators.push_back(row[0]);
  }
  return known;
}

}  // namespace stagehand
