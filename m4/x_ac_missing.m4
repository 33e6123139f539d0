# X_AC_MISSING(WHAT, DEBIAN_PACKAGES, ROCKY_PACKAGES): note something that the build lacks.
AC_DEFUN([X_AC_MISSING], [x_ac_missing="$x_ac_missing
  $1 (Debian: $2, Rocky: $3)"])

# X_AC_NONE_MISSING: stop, and name all of them at once.
AC_DEFUN([X_AC_NONE_MISSING], [
  AS_IF([test -n "$x_ac_missing"], [AC_MSG_ERROR([these are missing:$x_ac_missing])])
])
