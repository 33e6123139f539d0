#include "stage/nodes/agreement.hpp"

#include <algorithm>

#include "plan/placeholders.hpp"
#include "stage/checkpoint/checkpoints.hpp"
#include "stage/in/cache_shelf.hpp"

namespace stagehand {

namespace {

constexpr const char* kFileName = "agreed";

struct Line {
  std::string name;
  Agreed agreed;

  static void members(auto& self, auto each) {
    each("n", self.name);
    each("m", self.agreed.info.mode);
    each("s", self.agreed.info.size);
    each("t", self.agreed.info.modified);
    each("c", self.agreed.info.changed);
    each("i", self.agreed.info.inode);
    each("x", self.agreed.sum);
    each("o", self.agreed.is_own);
  }
};

bool is_same(const FileInfo& now, const FileInfo& then) {
  return now.mode == then.mode &&
         (now.is_directory() || (now.same_version(then) && now.inode == then.inode));
}

bool cover(const std::vector<Glob>& globs, std::string_view name) {
  return std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(name); }) ||
         (!globs.empty() && !name.empty() && cover(globs, parent_path(name)));
}

}  // namespace

Result<Agreement> Agreement::load(const Workspace& workspace) {
  Agreement agreement(workspace);
  const Context& context = workspace.context;
  const Places places = places_of(workspace, context.environment);
  agreement.excludes_ = TRY(Excludes::compile(context.plan.excludes, context.environment));
  for (const auto& spec : context.plan.results) {
    if (is_per_node(spec.typed()))
      agreement.own_results_.push_back(TRY(fill_spec(spec, Direction::out, places)).source);
  }
  for (const auto& spec : checkpoint_specs(context.plan)) {
    if (is_per_node(spec.source))
      agreement.own_checkpoints_.push_back(TRY(fill_spec(spec, Direction::out, places)).source);
  }
  const std::string lines =
      TRY(if_present(workspace.directory().read(kFileName, 1ULL << 32U))).value_or("");
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos;
       start = end + 1) {
    Line line =
        TRY(decode_record<Line>(std::string_view(lines).substr(start, end + 1 - start), kFileName));
    if (line.agreed.info.mode == 0) agreement.agreed_.erase(line.name);
    if (line.agreed.info.mode != 0) agreement.agreed_[line.name] = line.agreed;
  }
  return agreement;
}

std::optional<Agreed> Agreement::find(const std::string& name) const {
  const auto found = agreed_.find(name);
  return found == agreed_.end() ? std::nullopt : std::optional(found->second);
}

bool Agreement::holds_for(const std::string& name) const {
  return is_same(info_of(join_path(scratch_, name), Links::keep).value_or(FileInfo{}),
                 find(name).value_or(Agreed{}).info);
}

bool Agreement::is_own_checkpoint(const std::string& name) const {
  return cover(own_checkpoints_, name);
}

bool Agreement::is_own(const std::string& name) const {
  return workspace_->context.layout.is_temporary(name.substr(0, name.find('/'))) ||
         workspace_->context.layout.is_sites(name) || excludes_.cover(name) ||
         cover(own_results_, name) || is_own_checkpoint(name) ||
         find(name).value_or(Agreed{}).is_own;
}

Result<std::vector<Difference>> Agreement::differences() const {
  const Tree tree = TRY(list_tree(
      scratch_, [this](const std::string& name) { return !name.empty() && is_own(name); }));
  std::vector<Difference> all;
  for (auto one = agreed_.rbegin(); one != agreed_.rend(); ++one) {
    const auto now = tree.find(one->first);
    const bool has_gone = now == tree.end()
                              ? !is_own(one->first)
                              : now->second.is_directory() != one->second.info.is_directory();
    if (has_gone) all.push_back({one->first, {}, one->second});
  }
  for (const auto& [name, info] : tree) {
    auto before = find(name);
    if (name.empty() || (before && is_same(info, before->info))) continue;
    if (before && before->info.is_directory() != info.is_directory()) before.reset();
    all.push_back({name, info, before});
  }
  return all;
}

void Agreement::set(const std::string& name, const Agreed& agreed) {
  if (agreed.info.mode == 0) agreed_.erase(name);
  if (agreed.info.mode != 0) agreed_[name] = agreed;
  pending_ += encode_record(Line{name, agreed});
}

Result<> Agreement::flush() {
  const Fd file =
      TRY(workspace_->directory().open_file(kFileName, O_WRONLY | O_CREAT | O_APPEND, 0600));
  return write_all(file.get(), std::exchange(pending_, ""),
                   workspace_->directory().path_of(kFileName));
}

Anchors anchors_of(const Workspace& workspace) {
  Anchors anchors{{"scratch", workspace.context.layout.scratch}};
  for (const auto& version : versions_in_use(workspace))
    anchors[text("{}.{}", version.key, version.id())] = version.tree();
  return anchors;
}

}  // namespace stagehand
