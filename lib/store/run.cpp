#include "store/run.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "sys/lock.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {
namespace {

constexpr const char* kRecordName = "record";

// Root believes only what root wrote. A user may also read the record of a run of their own.
Result<> check_trusted(int descriptor, const std::string& path) {
  const FileInfo info = TRY(info_of(descriptor, path));
  if ((info.owner == 0 || info.owner == geteuid()) && !info.others_can_write()) return {};
  return fail("{} is not trusted: someone other than root can write it", path);
}

Result<Fd> open_alive(const std::string& run) {
  return open_file(join_path(run, kAliveName), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
}

}  // namespace

Result<Run> Run::load(const std::string& path) {
  const Dir store = TRY(Dir::open(std::string(parent_path(path))));
  const Dir directory = TRY(store.child(std::string(base_name(path))));
  const Fd file = TRY(directory.open_file(kRecordName, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  const std::string name = directory.path_of(kRecordName);
  for (const int part : {store.fd(), directory.fd(), file.get()}) TRY(check_trusted(part, name));
  Run run = TRY(decode_record<Run>(TRY(read_all(file.get(), name)), name));
  run.path = path;
  return run;
}

Result<> Run::save() const {
  const Dir directory = TRY(Dir::open(path));
  TRY(check_trusted(directory.fd(), path));
  // A new run has nothing to lose yet, and its start should not wait for the disk.
  return rewrite_line(directory, kRecordName, encode_record(*this), 0644,
                      is_held() ? Durability::synced : Durability::cached);
}

bool Run::was_held_for(Seconds time) const {
  return is_held() && (wall_clock() - held_since) / 1000 > time.count() * 1'000'000;
}

bool Run::is_user_told() const {
  return info_of(text("{}/{}/{}", path, kWorkName, kToldName), Links::keep).has_value();
}

bool Run::is_indexed() const {
  const auto listed = index.empty() ? fail("none") : real_path(index);
  return listed && *listed == real_path(path).value_or("");
}

std::optional<RunName> RunName::of(std::string_view path) {
  const std::string_view name = base_name(path);
  const size_t first = name.find('.');
  const size_t last = name.rfind('.');
  const auto job = to_integer(name.substr(0, first));
  if (!job || first == last) return std::nullopt;
  return RunName{static_cast<uint32_t>(*job),
                 std::string(name.substr(first + 1, last - first - 1))};
}

std::string RunName::spelled() const { return text("{}.{}.{}", job, node, random_token()); }

std::string beside_store(std::string_view run, std::string_view scratch) {
  return join_path(path_above(run, 2), base_name(scratch));
}

Result<Fd> keep_alive(const std::string& run) {
  Fd file = TRY(open_alive(run));
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) return cannot("lock", run);
  return file;
}

Result<bool> is_alive(const std::string& run) {
  const auto lock = take_lock(TRY(open_alive(run)), run, Waiting::give_up);
  if (!lock && lock.error().code != EWOULDBLOCK) return Failure(lock.error());
  return !lock;
}

}  // namespace stagehand
