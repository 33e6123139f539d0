#include "stage/source.hpp"

#include "stage/s3/s3_credentials.hpp"
#include "sys/file_time.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

class Files final : public Source {
 public:
  [[nodiscard]] Result<std::vector<Listed>> list(const Glob& glob, const std::string& /*pattern*/,
                                                 const std::string& base,
                                                 const Reach& /*reach*/) const override {
    std::vector<Listed> all;
    for (const auto& match : TRY(glob.find(base))) all.push_back({match, join_path(base, match)});
    return all;
  }

  [[nodiscard]] Result<Strings> names_in(const std::string& address,
                                         const Reach& /*reach*/) const override {
    return TRY(if_present(stagehand::names_in(address))).value_or(Strings{});
  }

  Result<> fetch(const std::string& address, const std::function<Result<>(int)>& read,
                 const Reach& /*reach*/) const override {
    const Fd file = TRY(open_file(address, O_RDONLY));
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    const FileInfo before = TRY(info_of(file.get(), address));
    outlast_tick(before);
    auto outcome = read(file.get());
    if (TRY(fresh_info_of(file.get(), address)).same_version(before)) return outcome;
    return fail("{} changed while it was read", address);
  }

  CopyReport carry(Listing& listing, const CopyOptions& options, const SuffixFor& /*suffix*/,
                   Meter& meter, const Reach& /*reach*/) const override {
    return copy_listing(listing, options, meter);
  }

  [[nodiscard]] bool is_mounted() const override { return true; }
  [[nodiscard]] bool is_top(std::string_view address) const override { return address == "/"; }
  void keep_variables(const Environment& /*job*/, Environment& /*into*/) const override {}
};

class S3 final : public Source {
 public:
  // An object counts if the pattern matches it, or a directory above it.
  [[nodiscard]] Result<std::vector<Listed>> list(const Glob& glob, const std::string& pattern,
                                                 const std::string& /*base*/,
                                                 const Reach& reach) const override {
    const size_t wild = glob.is_literal() ? std::string::npos : pattern.find_first_of("*?[{");
    const std::string prefix =
        tidy_path(pattern.substr(0, wild == std::string::npos ? wild : pattern.rfind('/', wild)));
    std::vector<Listed> all;
    for (const auto& object : TRY(store(reach).list(prefix))) {
      std::string_view match = object.source;
      while (is_object(match) && !glob.matches(match)) match = parent_path(match);
      if (!is_object(match)) continue;
      all.push_back({std::string(match), object.source,
                     std::string(path_below(match, object.source).value_or("")), object.known});
    }
    return all;
  }

  [[nodiscard]] Result<Strings> names_in(const std::string& address,
                                         const Reach& reach) const override {
    return store(reach).names_in(address);
  }

  Result<> fetch(const std::string& address, const std::function<Result<>(int)>& read,
                 const Reach& reach) const override {
    return store(reach).stream(address, read);
  }

  CopyReport carry(Listing& listing, const CopyOptions& options, const SuffixFor& suffix,
                   Meter& meter, const Reach& reach) const override {
    // The engine makes the directories that downloads go to, so that they are known as ours.
    Listing directories;
    for (const auto& folder : listing.folders) {
      if (is_object(folder.source))
        directories.folders.push_back({folder.destination, folder.destination});
    }
    CopyReport report = copy_listing(directories, options, meter);
    report += store(reach).copy(listing.folders, options, suffix, meter);
    return report;
  }

  [[nodiscard]] bool is_mounted() const override { return false; }
  [[nodiscard]] bool is_top(std::string_view address) const override {
    return !is_object(parent_path(address));
  }
  void keep_variables(const Environment& job, Environment& into) const override {
    copy_s3_variables(job, into);
  }

 private:
  static ObjectStore store(const Reach& reach) { return {reach.environment, reach.bandwidth}; }
};

}  // namespace

const Source& source_at(std::string_view address) {
  static const Files files;
  static const S3 s3;
  return is_object(address) ? static_cast<const Source&>(s3) : files;
}

}  // namespace stagehand
