// The name of a GPU architecture, as options and stagehand.yaml spell it.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "sys/result.hpp"

namespace stagehand {

struct Arch {
  enum class Kind : uint8_t { cubin, ptx, amd };
  Kind kind = Kind::cubin;
  int number = 0;   // 86 for compute capability 8.6; 0x90a for gfx90a
  char suffix = 0;  // 'a' (that chip only), 'f' (its family), or 0

  // "sm_90a", "compute_80" or "gfx90a".
  [[nodiscard]] std::string name() const;
  auto operator<=>(const Arch&) const = default;
};

// sm_80, sm80, sm_90a, 80, 8.0, compute_80, gfx90a, in any letter case. 8.0+PTX gives two.
Result<std::vector<Arch>> parse_arch(std::string_view typed);

// As a member of a record.
inline std::string to_field(Arch arch) { return arch.name(); }
inline Result<> from_field(const std::string& field, Arch& arch) {
  arch = TRY(parse_arch(field))[0];
  return {};
}

}  // namespace stagehand
