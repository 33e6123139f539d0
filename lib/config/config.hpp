// stagehand.yaml, as values. The defaults here are the documented ones.
#pragma once

#include <map>
#include <string>

#include "config/gpu_settings.hpp"
#include "config/policy_settings.hpp"
#include "sys/environment.hpp"
#include "sys/units.hpp"

namespace stagehand {

inline constexpr std::string_view kTmpdirRoot = "$TMPDIR";

inline constexpr Seconds kForever = 100 * 365 * 24h;

struct ScratchSettings {
  Strings roots{"/scr", std::string(kTmpdirRoot)};
  bool always = false;
  bool limit = false;
  std::string state_dir = "/var/lib/stagehand";
  std::optional<Seconds> keep_held;  // without it, results stay until a job needs their room
  std::string rescue_dir;

  [[nodiscard]] Seconds least_hold() const { return keep_held.value_or(7 * 24h); }
};

struct TransferSettings {
  int threads = 0;  // 0 is auto
  int slots = 20;   // 0 is no limit
  std::string slots_dir;
  Seconds slot_wait = 30min;
  uint64_t large = kGibibyte;
  uint64_t bandwidth = 0;  // 0 is no limit
  Seconds epilog_limit = 10min;
  Seconds chain_wait = 30min;
};

struct StageSettings {
  int max_files = 20'000;  // of a directory that --stage copies
  uint64_t max_size = 2 * kGibibyte;
  Strings shared;  // roots below which a job may cache other people's files
  Strings sealed;  // the same, where each change to a tree touches its top

  [[nodiscard]] Strings all_shared() const {
    Strings roots = shared;
    roots.insert(roots.end(), sealed.begin(), sealed.end());
    return roots;
  }
};

struct ReceiptSettings {
  bool plain_jobs = false;  // those that have a scratch only through scratch.always
  Seconds advise_after = 10min;
  std::optional<Seconds> idle_gpus = 30min;
};

// A size, or a share of a disk.
struct Share {
  uint64_t bytes = 0;
  int percent = 0;
  [[nodiscard]] uint64_t of(uint64_t capacity) const { return bytes + capacity / 100 * percent; }
};

struct Config {
  std::string path;  // where it is, or would be
  ScratchSettings scratch;
  TransferSettings transfer;
  StageSettings stage;
  Share cache_size{.percent = 50};
  GpuSettings gpu;
  ReceiptSettings receipt;
  PolicySettings policy;
};

// For settings that have been accepted before, perhaps by an earlier release.
Result<Config> parse_config(std::string_view contents, const std::string& path);
// For the file as an admin has saved it. This also refuses a value that seems to lack its unit.
Result<Config> parse_typed_config(std::string_view contents, const std::string& path);
// A missing file is an empty one, and gives the defaults.
Result<std::string> read_config(const std::string& path);
Result<Config> load_config(const std::string& path);

// A root or state_dir, with its %n filled in.
std::string for_node(std::string_view path, std::string_view node);

}  // namespace stagehand
