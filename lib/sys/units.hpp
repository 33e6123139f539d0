// Sizes, times and switches, as people type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sys/clock.hpp"
#include "sys/result.hpp"

namespace stagehand {

inline constexpr uint64_t kKibibyte = 1024;
inline constexpr uint64_t kMebibyte = 1024 * kKibibyte;
inline constexpr uint64_t kGibibyte = 1024 * kMebibyte;

// 4G, 4gb, 1.5TiB, 512B. As in Slurm, units are powers of 1024 and a bare number is megabytes.
Result<uint64_t> parse_size(std::string_view typed);
// 90s, 15m, 1h30m, 7d, and Slurm's forms: 30 (minutes), 4:30, 4:00:00, 3-00, 3-00:00:00.
Result<Seconds> parse_time(std::string_view typed);
// yes, no, true, false, on, off, 1, 0.
Result<bool> parse_switch(std::string_view typed);

// "512 B", "1.5 GiB".
std::string format_size(uint64_t bytes);
// "45s", "1h30m", "7d".
std::string format_time(Seconds time);

}  // namespace stagehand
