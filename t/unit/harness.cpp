#include "harness.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "sys/environment.hpp"
#include "sys/path.hpp"
#include "sys/remove_tree.hpp"

namespace stagehand::test {
namespace {

std::vector<const TTest*>& all_tests() {
  static std::vector<const TTest*> tests;
  return tests;
}

}  // namespace

bool register_test(const TTest* test) noexcept {
  all_tests().push_back(test);
  return true;
}

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "stagehand-unit-XXXXXX") {
  ck_assert_ptr_nonnull(mkdtemp(path_.data()));
  path_ = must(real_path(path_));
}

TempDir::~TempDir() {
  if (const auto parent = Dir::open(std::string(parent_path(path_)))) {
    best_effort(remove_tree(*parent, std::string(base_name(path_))));
  }
}

std::string TempDir::path(std::string_view name) const { return join_path(path_, name); }

std::string TempDir::write(std::string_view name, std::string_view contents) const {
  must(Dir::make(std::string(parent_path(path(name)))));
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

std::string TempDir::read(std::string_view name) const { return must(read_file(path(name))); }

Strings TempDir::files(std::string_view directory) const {
  Strings found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path(directory))) {
    if (entry.is_symlink() || !entry.is_directory()) {
      found.push_back(entry.path().lexically_relative(path(directory)));
    }
  }
  std::ranges::sort(found);
  return found;
}

Random::Random()
    : engine_(to_integer(Environment::of_process().get("STAGEHAND_SEED")).value_or(20261225)) {}

std::string Random::word(std::string_view letters, size_t shortest, size_t longest) {
  std::string made(shortest + below(longest - shortest + 1), ' ');
  for (char& letter : made) letter = letters[below(letters.size())];
  return made;
}

std::string Random::name() {
  std::string made = word("ab,:\\{}[]*?$%~ +;=\n", 1, 8);
  for (char& letter : made) {
    if (letter == 'b') letter = static_cast<char>('0' + below(256 - '0'));
  }
  return made;
}

}  // namespace stagehand::test

// CK_RUN_CASE=FILE (without .cpp) runs one file's tests.
int main() {
  using stagehand::test::all_tests;
  Suite* suite = suite_create("unit");
  std::map<std::string, TCase*> cases;
  for (const TTest* test : all_tests()) {
    const auto [place, added] = cases.try_emplace(std::filesystem::path(test->file).stem());
    if (added) {
      place->second = tcase_create(place->first.c_str());
      tcase_set_timeout(place->second, 300);
      suite_add_tcase(suite, place->second);
    }
    tcase_add_test(place->second, test);
  }
  SRunner* runner = srunner_create(suite);
  srunner_set_tap(runner, "-");
  srunner_run_all(runner, CK_SILENT);
  const int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed == 0 ? 0 : 1;
}
