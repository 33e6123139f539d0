#include "config/gpu_settings.hpp"

#include "sys/units.hpp"

namespace stagehand {
namespace {

Result<Arch> parse_chip(std::string_view typed) {
  Arch arch = TRY(parse_arch(typed)).front();
  if (arch.kind == Arch::Kind::ptx) arch.kind = Arch::Kind::cubin;
  arch.suffix = 0;
  return arch;
}

}  // namespace

Result<GpuCheck> parse_gpu_check(std::string_view typed) {
  for (const GpuCheck check : {GpuCheck::off, GpuCheck::warn, GpuCheck::fail}) {
    if (lower(trim(typed)) == name_of(check)) return check;
  }
  return fail("{} is not one of off, warn and fail", excerpt(typed));
}

std::string_view name_of(GpuCheck check) {
  if (check == GpuCheck::off) return "off";
  return check == GpuCheck::warn ? "warn" : "fail";
}

Result<> read_gpu_settings(const YamlNode& section, GpuSettings& settings) {
  const auto read_type = [&](const YamlNode& node) {
    GpuType& type = settings.types[node.key];
    return node.read_keys({
        {"arch", into(type.arch, parse_chip)},
        {"memory", into(type.memory, parse_gpu_size)},
    });
  };
  return section.read_keys({
      {"check", into(settings.check, parse_gpu_check)},
      {"types", [&](const YamlNode& node) { return node.read_each(read_type); }},
  });
}

Result<uint64_t> parse_gpu_size(std::string_view typed) {
  const uint64_t bytes = TRY(parse_size(typed));
  if (bytes == 0 || bytes >= kGibibyte ||
      trim(typed).find_first_not_of("0123456789.") != std::string::npos)
    return bytes;
  return fail("{0} has no unit, and would mean megabytes; write {0}G", trim(typed));
}

}  // namespace stagehand
