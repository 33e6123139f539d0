// Writes a small ELF file with the device code and the libraries that a test asks for.
#include <cstdio>

#include "gpu_binary_writer.hpp"
#include "sys/fd.hpp"

namespace stagehand::test {
namespace {

Failure usage() {
  return fail(
      "usage: make-gpu-binary OUT [--needed LIB]... [--runpath DIR] [--rpath DIR] [--soname NAME]\n"
      "  [--container sm_70,compute_70[,isa=7.8][,bytes=N]]... [--section NAME=FILE]...");
}

Result<> apply(const std::string& option, const std::string& value, ElfSpec& spec) {
  const size_t equals = value.find('=');
  if (option == "--needed") {
    spec.needed.push_back(value);
  } else if (option == "--runpath") {
    spec.runpath = value;
  } else if (option == "--rpath") {
    spec.rpath = value;
  } else if (option == "--soname") {
    spec.soname = value;
  } else if (option == "--container") {
    spec.add(TRY(parse_container(value)));
  } else if (option == "--section" && equals != std::string::npos) {
    std::string contents = TRY(read_file(value.substr(equals + 1)));
    spec.sections.push_back({value.substr(0, equals), std::move(contents)});
  } else {
    return usage();
  }
  return {};
}

Result<> make(const Strings& words) {
  if (words.size() % 2 == 0 || words[0].starts_with('-')) return usage();
  ElfSpec spec;
  for (size_t i = 1; i < words.size(); i += 2) TRY(apply(words[i], words[i + 1], spec));
  const Fd file = TRY(open_file(words[0], O_WRONLY | O_CREAT | O_TRUNC, 0777));
  return write_all(file.get(), elf_file(spec), words[0]);
}

}  // namespace
}  // namespace stagehand::test

int main(int count, char** words) {
  const auto made = stagehand::test::make({words + 1, words + count});
  if (!made) std::fprintf(stderr, "%s\n", made.error().message.c_str());
  return made ? 0 : 2;
}
