#include "stage/s3/object_store.hpp"

#include <unistd.h>

#include <future>
#include <nlohmann/json.hpp>

#include "stage/s3/s3_credentials.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

constexpr int kNotFound = 3;  // rclone's exit code

std::string for_rclone(std::string_view path) {
  return is_object(path) ? text("s3:{}", path.substr(kObjectRoot.size())) : std::string(path);
}

// S3 has no symbolic links. rclone stores one as a small object of this name.
constexpr std::string_view kLinkEnding = ".rclonelink";
std::string link_ending(const Entry& entry) {
  return std::string(entry.info.is_link() ? kLinkEnding : "");
}

// In its lists, rclone spells a control character with the picture that Unicode has for it.
std::string listed_name(std::string_view name) {
  std::string spelled;
  for (const unsigned char byte : name) {
    if (byte >= 0x20 && byte != 0x7f) {
      spelled += static_cast<char>(byte);
    } else {
      spelled += {'\xe2', '\x90', static_cast<char>(byte == 0x7f ? 0xa1 : 0x80 + byte)};
    }
  }
  return spelled;
}

Strings upload_options(const std::string& suffix) {
  Strings options{"--links", "--checksum"};
  if (!suffix.empty()) options.push_back("--suffix=" + suffix);
  return options;
}

// Files that one call of rclone can copy: they have the same names below two roots.
struct Call {
  std::string from;
  std::string to;
  std::string suffix;
  auto operator<=>(const Call&) const = default;
};
using Items = std::vector<std::pair<const Folder*, const Entry*>>;

Call call_for(const Folder& folder, std::string suffix) {
  std::string_view from = folder.source;
  std::string_view to = folder.destination;
  const auto can_rise = [](std::string_view path) {
    return is_object(path) ? is_object(parent_path(path)) : path.size() > 1;
  };
  while (base_name(from) == base_name(to) && can_rise(from) && can_rise(to)) {
    from = parent_path(from);
    to = parent_path(to);
  }
  return {std::string(from), std::string(to), std::move(suffix)};
}

Result<> report_copied(const Items& items, const CopyOptions& options, CopyReport& report,
                       Meter& meter) {
  for (const auto& [folder, entry] : items) {
    const std::string path = folder->destination_of(*entry);
    if (!is_object(path) && options.denied != 0)
      chmod(path.c_str(), TRY(info_of(path)).permissions() & ~options.denied);
    const FileInfo written = is_object(path) ? entry->info : TRY(info_of(path));
    if (options.on_copied)
      options.on_copied(
          {*folder, *entry, written, folder->name_for(*entry), folder->destination, false});
    report.copied.add(entry->info);
    meter.finished_file();
  }
  return {};
}

}  // namespace

std::string shown_path(std::string_view path) {
  return is_object(path) ? text("s3://{}", path.substr(kObjectRoot.size())) : std::string(path);
}

std::string address_of(const std::string& pattern) {
  for (const std::string_view scheme : {"s3://", "s3\\://"}) {  // the second came from a variable
    if (lower(pattern).starts_with(scheme))
      return text("{}{}", kObjectRoot, pattern.substr(scheme.size()));
  }
  return pattern;
}

ObjectStore::ObjectStore(const Environment& job, uint64_t bandwidth)
    : environment_(rclone_environment(job)), bandwidth_(bandwidth) {}

Result<std::string> ObjectStore::rclone(const Strings& arguments, std::string input,
                                        int output) const {
  const auto program =
      find_program("rclone", environment_.get("PATH") + ":/usr/local/bin:/usr/bin");
  if (!program) return fail("s3:// needs rclone, which is not on the job's $PATH");
  Command command{{*program, "--quiet", "--retries=2", "--low-level-retries=3", "--contimeout=20s",
                   "--s3-no-check-bucket", "--transfers=16"},
                  environment_,
                  std::move(input),
                  365 * 24h};
  if (bandwidth_ > 0) command.arguments.push_back(text("--bwlimit={}B", bandwidth_));
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  command.output = output;
  Finished finished = TRY(run_command(command));
  if (finished.status == 0) return std::move(finished.output);
  Strings lines = split(finished.errors, "\n");
  std::erase_if(lines, [](const std::string& line) {
    return line[0] == '\t' || line[0] == ' ' || line.starts_with("caused by");
  });
  return Failure(Error{
      text("rclone: {}", lines.empty() ? text("exit code {}", finished.status) : lines.back()),
      finished.status == kNotFound ? ENOENT : 0});
}

Result<std::vector<Route>> ObjectStore::list(const std::string& prefix) const {
  const auto ask = [&](const std::string& how) {
    return rclone({"lsjson", how, "--no-mimetype", "--use-server-modtime", for_rclone(prefix)})
        .map([](const std::string& printed) {
          return nlohmann::json::parse(printed, nullptr, false);
        });
  };
  auto found = ask("--stat");
  const bool single = found && found->is_object() && !found->value("IsDir", true);
  found = single ? nlohmann::json::array({*found}) : ask("--recursive");
  if (!found && found.error().code == ENOENT) return std::vector<Route>{};
  if (!found) return within("cannot list " + shown_path(prefix), found.error());
  if (!found->is_array())
    return fail("cannot list {}: rclone's answer is not understood", shown_path(prefix));
  std::vector<Route> objects;
  for (const auto& object : *found) {
    const std::string key = object.value("Path", "");
    if (object.value("IsDir", false)) continue;
    if (has(split(key, "/"), ".."))
      return fail("the object {} would land outside scratch", excerpt(key));
    FileInfo info{.size = object.value("Size", uint64_t{0}), .mode = S_IFREG | 0644};
    // These two only have to differ when the time, or the object, does.
    info.changed =
        static_cast<int64_t>(std::stoull(digest(object.value("ModTime", "")), nullptr, 16));
    const std::string path = single ? prefix : tidy_path(prefix + "/" + key);
    info.inode = std::stoull(digest(path), nullptr, 16);
    objects.push_back({.source = path, .destination = "", .known = info});
  }
  return objects;
}

Result<ObjectStore::Sizes> ObjectStore::sizes_below(const std::string& prefix, Strings options,
                                                    std::string input) const {
  options.insert(options.begin(),
                 {"lsjson", "--files-only", "--no-mimetype", "--no-modtime", for_rclone(prefix)});
  // This is for a remote that is a directory.
  options.emplace_back("--links");
  const auto printed = if_present(rclone(options, std::move(input)));
  if (!printed) return within("cannot list " + shown_path(prefix), printed.error());
  const auto found = nlohmann::json::parse(printed->value_or("[]"), nullptr, false);
  if (!found.is_array())
    return fail("cannot list {}: rclone's answer is not understood", shown_path(prefix));
  Sizes sizes;
  for (const auto& object : found)
    sizes[object.value("Path", "")] = object.value("Size", uint64_t{0});
  return sizes;
}

Result<Strings> ObjectStore::names_in(const std::string& prefix) const {
  Strings names;
  for (const auto& object : TRY(sizes_below(prefix, {}, ""))) {
    std::string& name = names.emplace_back(object.first);
    if (name.ends_with(kLinkEnding)) name.resize(name.size() - kLinkEnding.size());
  }
  return names;
}

Result<> ObjectStore::carry(const Strings& how, const std::string& from, const std::string& to,
                            const std::string& suffix, std::string input) const {
  Strings arguments = is_object(to) ? upload_options(suffix) : Strings{"--ignore-times"};
  arguments.insert(arguments.end(), how.begin(), how.end());
  arguments.insert(arguments.end(), {for_rclone(from), for_rclone(to)});
  const auto done = rclone(arguments, std::move(input));
  if (!done)
    return within(text("cannot copy {} to {}", shown_path(from), shown_path(to)), done.error());
  return {};
}

Result<> ObjectStore::copy_one(const std::string& from, const std::string& to,
                               const std::string& suffix) const {
  return carry({"copyto"}, from, to, suffix, "");
}

CopyReport ObjectStore::copy(const std::deque<Folder>& folders, const CopyOptions& options,
                             const std::function<std::string(const Folder&)>& suffix,
                             Meter& meter) const {
  CopyReport report;
  const auto finish = [&](const Result<>& copied, const Items& items) {
    const auto done = copied.and_then([&] { return report_copied(items, options, report, meter); });
    if (!done) report.problems.add(done.error());
  };
  std::map<Call, Items> calls;
  for (const Folder& listed : folders) {
    const Folder* folder = &listed;
    for (const auto& entry : folder->entries) {
      const std::string source = folder->source_of(entry) + link_ending(entry);
      // rclone's list of files cannot rename.
      if (folder->new_name.empty()) {
        calls[call_for(*folder, suffix(*folder))].emplace_back(folder, &entry);
      } else {
        finish(
            copy_one(source, folder->destination_of(entry) + link_ending(entry), suffix(*folder)),
            {{folder, &entry}});
      }
    }
  }
  for (const auto& [call, items] : calls) {
    std::map<std::string, Items::value_type> by_name;
    for (const auto& [folder, entry] : items) {
      by_name[listed_name(path_below(call.from, folder->source_of(*entry)).value_or("")) +
              link_ending(*entry)] = {folder, entry};
    }
    std::string names;
    for (const auto& named : by_name) names += named.first + "\n";
    const auto copied =
        carry({"copy", "--files-from-raw=-"}, call.from, call.to, call.suffix, names);
    if (!copied || !is_object(call.to)) {
      finish(copied, items);
      continue;
    }
    // rclone passes in silence over a name that it does not find.
    const auto sizes = sizes_below(call.to, {"--recursive", "--files-from-raw=-"}, names);
    for (const auto& [name, item] : by_name) {
      const FileInfo& info = item.second->info;
      const bool is_there =
          sizes && sizes->contains(name) && (info.is_link() || sizes->at(name) >= info.size);
      finish(is_there ? Result<>{}
             : !sizes ? Failure(sizes.error())
                      : fail("{} did not reach {}", item.first->source_of(*item.second),
                             shown_path(call.to)),
             {item});
    }
  }
  return report;
}

Result<> ObjectStore::stream(const std::string& path,
                             const std::function<Result<>(int)>& read) const {
  Pipe pipe = TRY(make_pipe());
  auto sender = std::async(std::launch::async, [&] {
    const Fd end = std::move(pipe.write);
    return rclone({"cat", for_rclone(path)}, "", end.get());
  });
  auto outcome = read(pipe.read.get());
  // An archive's reader stops before the padding at its end.
  for (std::vector<char> rest(1U << 16U);
       outcome && ::read(pipe.read.get(), rest.data(), rest.size()) > 0;) {
  }
  pipe.read = Fd();
  const auto sent = sender.get();
  if (!sent && (outcome || sent.error().message.find("exit code") == std::string::npos)) {
    return within("cannot read " + shown_path(path), sent.error());
  }
  return outcome;
}

}  // namespace stagehand
