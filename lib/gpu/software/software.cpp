#include "gpu/software/software.hpp"

#include <set>

#include "sys/fields.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kWhat = "the list of the job's software";

std::string encode_build(const Build& build) {
  Fields fields;
  fields.add_number("kind", static_cast<int>(build.kind)).add("source", build.source);
  fields.add_number("cuda", build.cuda).add("mode", build.mode);
  for (const auto& kernels : build.kernels) {
    Fields one;
    one.add_number("containers", kernels.containers).add_number("bytes", kernels.bytes);
    one.add_number("isa", kernels.ptx_isa).add("code", list_archs(kernels.code));
    fields.add("kernels", one.encode());
  }
  return fields.encode();
}

Result<Build> decode_build(std::string_view encoded) {
  const Fields fields = TRY(Fields::decode(encoded, kWhat));
  Build build{.kind = static_cast<Build::Kind>(fields.number("kind")),
              .source = fields.get("source"),
              .cuda = static_cast<int>(fields.number("cuda")),
              .mode = fields.get("mode")};
  for (const auto& value : fields.all("kernels")) {
    const Fields one = TRY(Fields::decode(value, kWhat));
    Kernels kernels{
        {}, one.number("containers"), one.number("bytes"), static_cast<int>(one.number("isa"))};
    for (const auto& name : split(one.get("code"), ", ")) {
      kernels.code.push_back(TRY(parse_arch(name))[0]);
    }
    build.kernels.push_back(std::move(kernels));
  }
  return build;
}

}  // namespace

std::vector<Arch> Build::code() const {
  std::set<Arch> all;
  for (const auto& some : kernels) all.insert(some.code.begin(), some.code.end());
  return {all.begin(), all.end()};
}

std::string list_archs(const std::vector<Arch>& code, std::string_view separator) {
  Strings names;
  for (const auto& arch : code) names.push_back(arch.name());
  return join(names, separator);
}

std::string encode_software(const Software& software) {
  Fields fields;
  fields.add_number("driver", software.brings_driver ? 1 : 0);
  for (const auto& use : software.uses) {
    Fields one;
    one.add_number("evidence", static_cast<int>(use.evidence))
        .add_number("certainty", static_cast<int>(use.certainty))
        .add_number("group", use.group);
    for (const auto& build : use.builds) one.add("build", encode_build(build));
    fields.add("use", one.encode());
  }
  return fields.encode();
}

Result<Software> decode_software(std::string_view encoded) {
  const Fields fields = TRY(Fields::decode(encoded, kWhat));
  Software software{.brings_driver = fields.number("driver") != 0};
  for (const auto& value : fields.all("use")) {
    const Fields one = TRY(Fields::decode(value, kWhat));
    Use use{static_cast<Evidence>(one.number("evidence")),
            static_cast<Certainty>(one.number("certainty")), one.number("group")};
    for (const auto& build : one.all("build")) use.builds.push_back(TRY(decode_build(build)));
    software.uses.push_back(std::move(use));
  }
  return software;
}

}  // namespace stagehand
