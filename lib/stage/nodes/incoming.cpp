#include "stage/nodes/incoming.hpp"

#include <unistd.h>

#include <cstdio>

#include "copy/attributes.hpp"
#include "copy/checksum.hpp"
#include "copy/contents.hpp"
#include "stage/baselines.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/manifest.hpp"
#include "stage/nodes/exchange.hpp"

namespace stagehand {

namespace {

// Each file is made in $TMPDIR first, so that a step which is running never sees a part of one.
class Receiver {
 public:
  Receiver(const Job& job, Agreement& agreement, ParcelReader& parcel)
      : workspace_(job.workspace),
        context_(job.context()),
        agreement_(agreement),
        parcel_(parcel) {}

  Result<> run(const std::function<Result<>(const ParcelItem&)>& take) {
    checkpoints_ = TRY(Checkpoints::of(workspace_));
    TRY(Dir::make(std::string(parent_path(arrived_)), 0700));
    const auto take_all = [&]() -> Result<> {
      while (const auto item = TRY(parcel_.next())) {
        unlink(arrived_.c_str());
        path_ = join_path(scratch_, item->name);
        contents_ = TRY(parcel_.make(*item, arrived_));
        TRY(take(*item));
      }
      return {};
    };
    auto outcome = take_all();
    unlink(arrived_.c_str());
    directories_.finish();
    TRY(baselines_.flush());
    TRY(manifest_.flush());
    TRY(agreement_.flush());
    return outcome;
  }

  Result<> from_first(const ParcelItem& item) {
    const std::string& name = item.name;
    if (agreement_.is_own(name)) return {};
    if (item.info().is_directory()) {
      if (!directories_.make(item)) return {};
      agreement_.set(name, {item.info()});
      manifest_.add(fact::staged_directory(name));
      manifest_.add_directory_mode(name, item.mode);
      return {};
    }
    if (!agreement_.holds_for(name) || is_being_written(path_) || has_already(item)) return {};
    if (item.mode == 0) {
      remove(name);
      if (!here()) agreement_.set(name, {});
      return {};
    }
    if (!put(name)) return {};
    const FileInfo info = here().value_or(FileInfo{});
    agreement_.set(name, {info, contents_.sum});
    manifest_.add(fact::staged(name, info));
    manifest_.add(fact::shared(name, info));
    baselines_.add({key_of(name)});
    note_saved(item);
    return {};
  }

  Result<> from_peer(const ParcelItem& item, const std::string& node, Strings& conflicts) {
    const std::string& name = item.name;
    const auto before = here();
    if (item.mode == 0) {
      if (!is_base(item) || is_being_written(path_)) return {};
      if (const std::string target = read_link(path_).value_or(""); is_exchanged(target))
        note_superseded(workspace_, target);
      remove(name);
      if (before && !here()) unsettle(name, before->mode);
      return {};
    }
    note_saved(item);
    if (!agreement_.find(name)) unsettle(name, item.info().mode);
    if (item.info().is_directory()) return directories_.make(item);
    const bool is_free =
        !agreement_.is_own(name) && (!before || (!before->is_directory() && is_base(item)));
    const bool may_grow = before && before->is_regular() && !item.is_kept;
    if (may_grow && item.grew && is_free) return append(item, node, true);
    // What a node has added may as well have been written over the file, unless the script tells.
    const bool is_log = has(context_.logs, name);
    if (may_grow && !is_free && !agreement_.is_own(name) &&
        (item.grew ? *item.grew && has_only_gained_lines(name, *before) && (is_log || !is_equal())
                   : is_log && !item.base_size && item.info().is_regular()))
      return append(item, node, false);
    const std::string earlier = read_link(path_).value_or("");
    if (is_free && !is_being_written(path_) && put(name)) {
      if (is_exchanged(earlier)) note_superseded(workspace_, earlier);
      return note_kept(item, name);
    }
    if (before && (holds(name, "__pycache__/") || is_equal())) {
      if (item.target && is_exchanged(*item.target)) note_superseded(workspace_, *item.target);
      return {};
    }
    const std::string beside = text("{}.{}.{}", name, context_.job, node);
    path_ = join_path(scratch_, beside);
    add_once(conflicts, name);
    if (!put(beside)) return cannot("create", path_);
    return {};
  }

 private:
  [[nodiscard]] std::optional<FileInfo> here() const {
    return if_present(info_of(path_, Links::keep)).value_or(std::nullopt);
  }

  [[nodiscard]] bool is_exchanged(const std::string& target) const {
    return path_below(context_.exchange(), target).has_value();
  }

  // Whether this is still what the sender started from.
  [[nodiscard]] bool is_base(const ParcelItem& item) const {
    const auto matches = [&](const Result<FileInfo>& info) {
      return info && item.base_size &&
             (info->is_directory() || (std::cmp_equal(info->size, *item.base_size) &&
                                       info->modified == item.base_modified));
    };
    const auto link = info_of(path_, Links::keep);
    // A link's size is that of its target's path, which differs between nodes.
    if (link && link->is_link() && link->modified == item.base_modified) return true;
    return matches(link) ||
           (is_exchanged(read_link(path_).value_or("")) && matches(fresh_info_of(path_)));
  }

  // A node keeps its own copy of what it has sent, and of its checkpoint even if that was large.
  [[nodiscard]] bool has_already(const ParcelItem& item) const {
    const Agreed agreed = agreement_.find(item.name).value_or(Agreed{});
    if (!agreed.info.is_regular() || agreed.info.modified != item.modified) return false;
    if (item.info().is_link())
      return checkpoints_.cover(item.name) && item.target && holds(*item.target, kExchangePrefix);
    return agreed.info.mode == item.mode && contents_ == Contents{agreed.info.size, agreed.sum} &&
           !item.acl;
  }

  // Whether what has arrived is the same as what is here.
  [[nodiscard]] bool is_equal() const {
    const auto file_for = [&](const std::string& path) {
      const std::string target = read_link(path).value_or("");
      return is_exchanged(target) ? target : path;
    };
    const std::string one = file_for(arrived_);
    const std::string other = file_for(path_);
    const auto first = Dir::open(std::string(parent_path(one)));
    const auto second = Dir::open(std::string(parent_path(other)));
    return first && second &&
           same_contents(*first, std::string(base_name(one)), *second,
                         std::string(base_name(other)));
  }

  // The nodes then hear of a name at the next step, whether the script removes it or makes it anew.
  void unsettle(const std::string& name, mode_t mode) {
    if (!agreement_.is_own(name))
      agreement_.set(name, {{.mode = static_cast<uint16_t>(mode & S_IFMT)}});
  }

  [[nodiscard]] bool has_only_gained_lines(const std::string& name, const FileInfo& now) const {
    const Agreed agreed = agreement_.find(name).value_or(Agreed{});
    const auto file = open_file(path_, O_RDONLY | O_NONBLOCK);
    char last = '\n';
    return file && agreed.info.is_regular() && now.size >= agreed.info.size &&
           now.inode == agreed.info.inode &&
           (now.size == 0 || read_at(file->get(), {&last, 1}, now.size - 1, name)) &&
           last == '\n' && checksum_of(file->get(), name, 0, agreed.info.size) == agreed.sum;
  }

  // In place, so that it stays a file that the job has only appended to.
  Result<> append(const ParcelItem& item, const std::string& node, bool is_alone) {
    const Fd from = TRY(open_file(arrived_, O_RDONLY));
    const Fd to = TRY(open_file(path_, O_WRONLY | O_APPEND));
    std::string block(4U << 20U, '\0');
    uint64_t& at = agreement_.appended(node, item);
    while (at < contents_.size) {
      const size_t count = TRY(read_at(from.get(), block, at, arrived_));
      if (count == 0) break;
      TRY(write_all(to.get(), std::string_view(block).substr(0, count), path_));
      at += count;
    }
    if (is_alone) TRY(keep_attributes(to.get(), path_, item.info(), 0));
    return {};
  }

  bool put(const std::string& name) {
    return directories_.open_way_to(name) && rename(arrived_.c_str(), path_.c_str()) == 0;
  }

  void remove(const std::string& name) {
    if (here() && directories_.open_way_to(name)) (void)std::remove(path_.c_str());
  }

  void note_saved(const ParcelItem& item) {
    if (!item.saved_path) return;
    const FileInfo there{.size = static_cast<uint64_t>(item.saved_size.value_or(0)),
                         .modified = item.saved_modified.value_or(0)};
    manifest_.add(fact::wrote(item.name, *item.saved_path, there));
    baselines_.add({key_of(item.name)});
  }

  // Only the node that wrote a checkpoint can tell whether it is whole.
  Result<> note_kept(const ParcelItem& item, const std::string& name) {
    if (!item.is_kept) return {};
    for (const Links links : {Links::keep, Links::follow}) {
      if (const auto info = info_of(path_, links)) manifest_.add(fact::staged(name, *info));
    }
    manifest_.add(fact::resumed(name));
    return {};
  }

  const Workspace& workspace_;
  const Context& context_;
  Agreement& agreement_;
  ParcelReader& parcel_;
  std::string scratch_ = workspace_.scratch();
  std::string arrived_ =
      text("{}/{}/{}{}", scratch_, context_.layout.temporary, kTemporaryPrefix, workspace_.token());
  DirectoryMaker directories_{scratch_};
  Manifest manifest_{workspace_.directory()};
  Baselines baselines_{workspace_.directory()};
  Checkpoints checkpoints_;
  std::string path_;  // of the item at hand
  Contents contents_;
};

}  // namespace

Result<> take_from_first(const Job& job, Agreement& agreement, ParcelReader& parcel) {
  Receiver receiver(job, agreement, parcel);
  return receiver.run([&](const ParcelItem& item) { return receiver.from_first(item); });
}

Result<Strings> take_from_peer(const Job& job, Agreement& agreement, const std::string& node,
                               ParcelReader& parcel) {
  Receiver receiver(job, agreement, parcel);
  Strings conflicts;
  TRY(receiver.run(
      [&](const ParcelItem& item) { return receiver.from_peer(item, node, conflicts); }));
  return conflicts;
}

std::string shared_file_message(const Strings& files) {
  return text(
      "several nodes, or this job and something else, wrote {}{}, so every version is kept, under "
      "a name that ends in .JOBID.NODE; each node has its own disk, so put a file that ranks share "
      "under $STAGE_ORIGIN, and a node's own in $TMPDIR",
      files[0], files.size() > 1 ? text(" and {} more", files.size() - 1) : "");
}

}  // namespace stagehand
