#include "gpu/binary/binary_cache.hpp"

#include <config.h>
#include <unistd.h>

#include "sys/fields.hpp"
#include "sys/identity.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

namespace {

std::string encode(const Binary& binary) {
  Fields fields;
  fields.add_all("needed", binary.needed)
      .add_all("path", binary.search_path)
      .add_number("runpath", binary.is_runpath ? 1 : 0);
  fields.add("soname", binary.soname).add_number("understood", binary.understood ? 1 : 0);
  for (const auto& container : binary.containers) {
    Fields one;
    for (const Arch arch : container.code) one.add("code", arch.name());
    one.add_number("bytes", static_cast<int64_t>(container.bytes))
        .add_number("isa", container.ptx_isa)
        .add("mode", container.mode);
    fields.add("container", one.encode());
  }
  return fields.encode() + "\n";
}

Result<Binary> decode(const std::string& line) {
  const Fields fields = TRY(Fields::decode_line(line, ""));
  Binary binary{fields.all("needed"),
                fields.all("path"),
                fields.number("runpath") != 0,
                fields.get("soname"),
                {},
                fields.number("understood") != 0};
  for (const auto& value : fields.all("container")) {
    const Fields one = TRY(Fields::decode(value, ""));
    Container container{{},
                        static_cast<uint64_t>(one.number("bytes")),
                        static_cast<int>(one.number("isa")),
                        one.get("mode")};
    for (const auto& name : one.all("code")) container.code.push_back(TRY(parse_arch(name))[0]);
    if (container.code.empty()) return fail("it is damaged");
    binary.containers.push_back(std::move(container));
  }
  return binary;
}

}  // namespace

Result<Binary> cached_binary(const std::string& identity,
                             const std::function<Result<Binary>()>& read) {
  const auto directory = account_of(geteuid()).and_then(
      [](const Account& account) { return Dir::make(account.home + "/.cache/stagehand", 0700); });
  const std::string name = digest(PACKAGE_VERSION + identity);
  if (!directory) return read();
  auto binary = read_file(directory->path_of(name)).and_then(decode);
  if (binary) return binary;
  binary = read();
  if (binary && binary->understood)
    best_effort(replace_file(*directory, name, encode(*binary), 0600, Durability::cached));
  return binary;
}

}  // namespace stagehand
