# X_AC_SLURM: find Slurm's headers, under --with-slurm=DIR if that is given.
AC_DEFUN([X_AC_SLURM], [
  AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=DIR], [the prefix where Slurm is installed])])
  AS_CASE([$with_slurm],
    [""|yes], [AC_CHECK_HEADER([slurm/spank.h], [],
       [X_AC_MISSING([slurm/spank.h, which --with-slurm=DIR finds under another prefix], [libslurm-dev], [slurm-devel])])],
    [AS_IF([test -r "$with_slurm/include/slurm/spank.h"],
       [SLURM_PREFIX=$(cd "$with_slurm" && pwd)
        SLURM_CPPFLAGS="-I$SLURM_PREFIX/include"],
       [X_AC_MISSING([$with_slurm/include/slurm/spank.h, since --with-slurm takes Slurm's prefix], [libslurm-dev], [slurm-devel])])])
  AC_DEFINE_UNQUOTED([SLURM_PREFIX], ["${SLURM_PREFIX:-/usr}"], [Where Slurm is installed.])
  AC_SUBST([SLURM_CPPFLAGS])
  AC_SUBST([SLURM_PREFIX])
])
