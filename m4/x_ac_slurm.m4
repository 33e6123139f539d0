# X_AC_SLURM: find Slurm's headers, under --with-slurm=DIR if that is given.
AC_DEFUN([X_AC_SLURM], [
  AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=DIR], [the prefix where Slurm is installed])])
  AS_CASE([$with_slurm],
    [""|yes], [],
    [AS_IF([test -r "$with_slurm/include/slurm/spank.h"], [],
       [AC_MSG_ERROR([$with_slurm/include/slurm/spank.h is missing: --with-slurm takes Slurm's prefix])])
     SLURM_CPPFLAGS="-I$with_slurm/include"
     SLURM_PREFIX=$with_slurm])
  x_ac_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$SLURM_CPPFLAGS $CPPFLAGS"
  AC_CHECK_HEADER([slurm/spank.h], [],
    [AC_MSG_ERROR([slurm/spank.h is missing: install libslurm-dev (Debian) or slurm-devel (Rocky), or give --with-slurm=DIR])])
  CPPFLAGS=$x_ac_saved_CPPFLAGS
  AC_DEFINE_UNQUOTED([SLURM_PREFIX], ["${SLURM_PREFIX-/usr}"], [Where Slurm is installed.])
  AC_SUBST([SLURM_CPPFLAGS])
])
