AC_PREREQ([2.69])
AC_INIT([slurm-stagehand], [0.2.0])
AC_CONFIG_SRCDIR([spank/plugin.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_LANG([C++])
# Autoconf would add -g, which doubles the time of the build. The packages ask for it themselves.
: ${CXXFLAGS=-O2}
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AR
AC_PROG_RANLIB
ARFLAGS=cr
AC_SUBST([ARFLAGS])
AC_SYS_LARGEFILE
PKG_PROG_PKG_CONFIG([], [:])

X_AC_CXX20
X_AC_WERROR
X_AC_SLURM
X_AC_LIBRARIES
X_AC_NONE_MISSING

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
