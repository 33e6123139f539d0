#include "cli/gpus/table.hpp"

#include <algorithm>
#include <numeric>

#include "sys/units.hpp"

namespace stagehand::cli {
namespace {

constexpr size_t kScreen = 80;
constexpr std::string_view kBold = "1";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";

struct Row {
  Strings cells;
  std::string_view colour{};
};

// Names that are alike differ at their ends, so the middle goes.
std::string shortened(const std::string& cell, size_t width) {
  if (cell.size() <= width) return cell;
  const size_t tail = width / 2;
  return printable(cell.substr(0, width - tail - 1) + "~" + cell.substr(cell.size() - tail));
}

// Only the columns in `names` are narrowed, since half a number would mislead.
std::vector<size_t> widths_of(const std::vector<Row>& rows, const std::vector<size_t>& names) {
  std::vector<size_t> widths(rows[0].cells.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row.cells[i].size());
  }
  while (std::accumulate(widths.begin(), widths.end(), widths.size() - 1) > kScreen) {
    const size_t widest = std::ranges::max(names, {}, [&](size_t i) { return widths[i]; });
    if (widths[widest] <= 3) break;
    --widths[widest];
  }
  return widths;
}

std::string table(const std::vector<Row>& rows, const std::vector<size_t>& names, Colour colour) {
  const std::vector<size_t> widths = widths_of(rows, names);
  const bool has_room =
      std::accumulate(widths.begin(), widths.end(), 2 * (widths.size() - 1)) <= kScreen;
  std::string lines;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      line += text("{:{}}", shortened(row.cells[i], widths[i]), widths[i] + (has_room ? 2 : 1));
    }
    line = printable(line.substr(0, line.find_last_not_of(' ') + 1));
    lines += colour == Colour::on && !row.colour.empty()
                 ? text("\033[{}m{}\033[0m", row.colour, line)
                 : line;
    lines += '\n';
  }
  return lines;
}

Row row_of(const GpuStatus& gpu) {
  const auto arch = gpu.model.arch();
  const uint64_t memory = (gpu.model.memory + kGibibyte / 2) / kGibibyte;
  const Tenant nobody;
  const Tenant& holder = gpu.holder != nullptr ? *gpu.holder : nobody;
  Row row{{gpu.node->name, std::to_string(gpu.index), gpu.model.name, arch ? arch->name() : "?",
           memory > 0 ? text("{}G", memory) : "?", gpu.state, holder.user, holder.job,
           holder.time_left}};
  if (gpu.state != "used") row.colour = gpu.state == "free" ? kGreen : kRed;
  return row;
}

// A long list of models goes on in further rows.
void add_rows(const std::string& name, const PartitionStatus& partition, std::vector<Row>& rows) {
  constexpr size_t most_width = 44;
  const std::string_view colour = partition.free > 0 ? kGreen : "";
  rows.push_back(
      {{name, std::to_string(partition.free), std::to_string(partition.total), ""}, colour});
  for (const auto& [model, count] : partition.free_models) {
    const std::string item = text("{} {}", count, model);
    const size_t taken = rows.back().cells[3].size();
    if (taken > 0 && taken + 2 + item.size() > most_width) rows.push_back({Strings(4), colour});
    std::string& list = rows.back().cells[3];
    list += list.empty() ? item : ", " + item;
  }
}

}  // namespace

std::string gpu_tables(const GpuOverview& overview, Colour colour) {
  std::vector<Row> gpus{
      {{"NODE", "GPU", "MODEL", "ARCH", "MEM", "STATE", "USER", "JOB", "LEFT"}, kBold}};
  for (const auto& gpu : overview.gpus) gpus.push_back(row_of(gpu));
  std::vector<Row> partitions{{{"PARTITION", "FREE", "TOTAL", "FREE MODELS"}, kBold}};
  for (const auto& [name, partition] : overview.partitions) add_rows(name, partition, partitions);
  return table(gpus, {0, 2, 6}, colour) + "\n" + table(partitions, {0, 3}, colour);
}

}  // namespace stagehand::cli
