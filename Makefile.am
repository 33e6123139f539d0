ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/lib $(SLURM_CPPFLAGS) $(YAML_CFLAGS) $(INI_CFLAGS) $(ARCHIVE_CFLAGS) $(BINARY_CFLAGS) \
	$(ACL_CFLAGS) $(CAP_CFLAGS) \
	-DBINDIR='"$(bindir)"' -DLIBEXECDIR='"$(libexecdir)"' -DPLUGINDIR='"$(slurmplugindir)"'
AM_CXXFLAGS = -Wall -Wextra $(WERROR) -fPIC -pthread -ffunction-sections -fdata-sections
# Users' modules put other versions of libstdc++ on LD_LIBRARY_PATH.
AM_LDFLAGS = -static-libstdc++ -static-libgcc -Wl,--gc-sections -Wl,--as-needed

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh dev .clang-format .clang-tidy .luacheckrc .shellcheckrc
TESTS =
TEST_EXTENSIONS =
check_PROGRAMS =
units =

include lib/Makemodule.am
include root/Makemodule.am
include cli/Makemodule.am
include spank/Makemodule.am
include policy/Makemodule.am
include etc/Makemodule.am
include man/Makemodule.am
include docs/Makemodule.am
include packaging/Makemodule.am
include t/Makemodule.am
include t/unit/Makemodule.am

# The files of FOLDER are compiled as one, units/FOLDER.cpp. Most of what a file costs is the code of
# the standard library's templates, which the compiler then makes once for the folder.
unit_files = $(filter-out $(libbase_a_SOURCES),$(sort $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/$*/*.cpp))))
write_unit = printf '\043include <%s>\n' $(unit_files)
$(units): units/%.cpp: list-sources
	@$(write_unit) | cmp -s - $@ || { $(MKDIR_P) $(@D) && $(write_unit) >$@; }
.PHONY: list-sources
CLEANFILES += $(units)
EXTRA_DIST += $(wildcard $(units:units/%.cpp=$(srcdir)/%/*.?pp))
