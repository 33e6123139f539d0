# X_AC_WERROR: --enable-werror. Off by default, so that a newer compiler cannot stop a site's build.
AC_DEFUN([X_AC_WERROR], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
  AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
  AC_SUBST([WERROR])
])
