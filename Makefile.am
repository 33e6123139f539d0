ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/lib $(SLURM_CPPFLAGS) $(YAML_CFLAGS) $(ARCHIVE_CFLAGS) -DBINDIR='"$(bindir)"'
AM_CXXFLAGS = -Wall -Wextra $(WERROR) -fPIC -pthread -ffunction-sections -fdata-sections
# Users' modules put other versions of libstdc++ on LD_LIBRARY_PATH.
AM_LDFLAGS = -static-libstdc++ -static-libgcc -Wl,--gc-sections -Wl,--as-needed

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh
TESTS =
TEST_EXTENSIONS =
check_PROGRAMS =
dist_man_MANS =
unit_test_sources =

include lib/Makemodule.am
include cli/Makemodule.am
include spank/Makemodule.am
include policy/Makemodule.am
include etc/Makemodule.am
include man/Makemodule.am
include t/Makemodule.am
include t/unit/Makemodule.am
