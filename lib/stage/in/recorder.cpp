#include "stage/in/recorder.hpp"

#include "copy/checksum.hpp"
#include "sys/file_system.hpp"
#include "sys/units.hpp"

namespace stagehand {

Recorder::Recorder(const Workspace& workspace, const Places& places)
    : places_(places),
      manifest_(workspace.directory()),
      baselines_(workspace.directory()),
      in_memory_(
          Dir::open(places.scratch).and_then(file_system_of).value_or(FileSystem{}).in_memory) {}

void Recorder::add_file(const std::string& path, const FileInfo& written, const std::string& twin,
                        std::optional<uint64_t> sum) {
  const std::string_view name = places_.name_of(path);
  manifest_.add(fact::staged(name, written));
  if (!written.is_regular() || (!sum && !in_memory_)) return;
  if (!sum) {
    sum = open_file(path, O_RDONLY)
              .and_then(
                  [&](const Fd& file) { return checksum_of(file.get(), path, 0, written.size); })
              .value_or(0);
  }
  const std::lock_guard lock(mutex_);
  recent_.push_back(
      {wall_clock(), {key_of(name), key_of(twin), written.inode, written.size, *sum}});
  settle();
}

void Recorder::add_directory(const std::string& path) {
  manifest_.add(fact::staged_directory(places_.name_of(path)));
  if (const auto info = info_of(path))
    manifest_.add_directory_mode(places_.name_of(path), info->mode);
}

Result<> Recorder::flush() {
  settle();
  for (auto& [time, baseline] : recent_) {
    if (baseline.size <= kMebibyte) baseline.kind = Baseline::Kind::untimed;
    baselines_.add(baseline);
  }
  TRY(baselines_.flush());
  return manifest_.flush();
}

void Recorder::settle() {
  constexpr int64_t tick = 10'000'000;
  for (; !recent_.empty() && (in_memory_ || wall_clock() - recent_.front().first > tick);
       recent_.pop_front()) {
    if (in_memory_) recent_.front().second.kind = Baseline::Kind::untimed;
    baselines_.add(recent_.front().second);
  }
}

}  // namespace stagehand
