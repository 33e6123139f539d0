#include "copy/replacement.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

namespace stagehand {
namespace {

constexpr const char* kLayout = "lustre.lov";

Strings attribute_names(const std::string& path) {
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(0, llistxattr(path.c_str(), names.data(), names.size())));
  return split(names, {"\0", 1});
}

// One that cannot be kept is no reason to hold a result back.
void copy_attribute(const std::string& from, const std::string& to, const std::string& name) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t length = lgetxattr(from.c_str(), name.c_str(), value.data(), value.size());
  if (length < 0 || lsetxattr(to.c_str(), name.c_str(), value.data(), length, 0) != 0)
    note_ignored(cannot("keep " + name + " of", from).value());
}

}  // namespace

Result<Fd> create_replacement(const Dir& directory, const std::string& name, mode_t mode,
                              const std::string& older) {
  const Strings names = attribute_names(older);
  const std::string path = directory.path_of(name);
  // Lustre fixes a file's layout when it is first opened for writing.
  const bool is_striped =
      has(names, kLayout) && mknodat(directory.fd(), name.c_str(), S_IFREG | mode, 0) == 0;
  if (is_striped) copy_attribute(older, path, kLayout);
  Fd file =
      TRY(directory.open_file(name, O_WRONLY | (is_striped ? O_NOFOLLOW : O_CREAT | O_EXCL), mode));
  for (const auto& attribute : names) {
    if (attribute.starts_with("user.")) copy_attribute(older, path, attribute);
  }
  return file;
}

}  // namespace stagehand
