# X_AC_CXX20: require C++20, and a static libstdc++.
# Users' modules put other versions of libstdc++ on LD_LIBRARY_PATH.
AC_DEFUN([X_AC_CXX20], [
  CXX="$CXX -std=c++20"
  AC_MSG_CHECKING([for C++20 with a static libstdc++])
  x_ac_saved_LDFLAGS=$LDFLAGS
  LDFLAGS="$LDFLAGS -static-libstdc++"
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <thread>]], [[return std::jthread().joinable();]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_ERROR([GCC 11 or later is needed, with libstdc++.a (g++ on Debian, gcc-c++ and libstdc++-static on Rocky)])])
  LDFLAGS=$x_ac_saved_LDFLAGS
])
