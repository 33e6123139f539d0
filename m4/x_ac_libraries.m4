# X_AC_LIBRARIES: find the libraries.
AC_DEFUN([X_AC_HEADER_LIBRARY], [
  AC_PREPROC_IFELSE([AC_LANG_SOURCE([[@%:@include <$1>]])], [], [X_AC_MISSING([$1], [$2], [$3])])
])

AC_DEFUN([X_AC_LIBRARIES], [
  AS_IF([test -z "$PKG_CONFIG"], [X_AC_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])
  PKG_CHECK_MODULES([YAML], [yaml-0.1], [], [X_AC_MISSING([libyaml], [libyaml-dev], [libyaml-devel])])
  PKG_CHECK_MODULES([BINARY], [libelf libzstd zlib libsquashfs1], [], [X_AC_MISSING([libelf, libzstd, zlib and libsquashfs],
    [libelf-dev libzstd-dev zlib1g-dev libsquashfs-dev],
    [elfutils-libelf-devel libzstd-devel zlib-devel squashfs-tools-ng-devel])])
  PKG_CHECK_MODULES([ARCHIVE], [libarchive], [], [X_AC_MISSING([libarchive], [libarchive-dev], [libarchive-devel])])
  PKG_CHECK_MODULES([INI], [inih], [], [X_AC_MISSING([inih], [libinih-dev], [inih-devel])])
  PKG_CHECK_MODULES([ACL], [libacl], [], [X_AC_MISSING([libacl], [libacl1-dev], [libacl-devel])])
  PKG_CHECK_MODULES([CAP], [libcap], [], [X_AC_MISSING([libcap], [libcap-dev], [libcap-devel])])
  X_AC_HEADER_LIBRARY([xxhash.h], [libxxhash-dev], [xxhash-devel])
  X_AC_HEADER_LIBRARY([fmt/format.h], [libfmt-dev], [fmt-devel])
  X_AC_HEADER_LIBRARY([tl/expected.hpp], [libexpected-dev], [expected-devel])
  X_AC_HEADER_LIBRARY([CLI/CLI.hpp], [libcli11-dev], [cli11-devel])
  X_AC_HEADER_LIBRARY([nlohmann/json.hpp], [nlohmann-json3-dev], [json-devel])

  PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
    [AC_MSG_WARN([Check is missing (Debian: check, Rocky: check-devel), so make check has no unit tests])])
  PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.12], [have_fuse=yes], [have_fuse=no])
  AM_CONDITIONAL([HAVE_FUSE], [test "x$have_fuse" = xyes])
  AM_CONDITIONAL([HAVE_CHECK], [test "x$have_check" = xyes])
])
