# Each directory adds its targets to these in its Makemodule.am.
bin_PROGRAMS =
pkglibexec_PROGRAMS =
pkglibexec_SCRIPTS =
pkglib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = contrib/check contrib/demo contrib/demo-tour contrib/install-packages \
	contrib/packages tests/summary

OWN_CPPFLAGS = -include config.h -I$(top_srcdir) \
	-DSR_PKGLIBDIR='"$(pkglibdir)"' -DSR_PKGLIBEXECDIR='"$(pkglibexecdir)"'
AM_CPPFLAGS = $(OWN_CPPFLAGS) $(CURL_CFLAGS) $(CJSON_CFLAGS) $(CARES_CFLAGS) $(MOUNT_CFLAGS) \
	$(INIH_CFLAGS) $(ARCHIVE_CFLAGS) $(FUSE_CFLAGS) $(XXHASH_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -fstack-protector-strong $(WERROR_CFLAGS) $(SANITIZER_CFLAGS)

# Automake has one compiler, so the programs for HOOK_CC are listed as scripts, and each is made
# from its sources in one call. The libraries that have the same sources stand for their headers.
HOOK_LINK = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(HOOK_CC) $(DEFS) -I. $(OWN_CPPFLAGS) $(CPPFLAGS) \
	$(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@
HOOK_UTIL_FILES = lib/util/error.c lib/util/file.c lib/util/log.c lib/util/text.c \
	lib/util/usage.c
HOOK_INPUTS = lib/util/musl.h lib/libjob.la lib/libutil.la
EXTRA_DIST += lib/util/musl.h
CLEANFILES += $(pkglibexec_SCRIPTS)

include lib/Makemodule.am
include lib/azure/Makemodule.am
include lib/cost/Makemodule.am
include lib/dns/Makemodule.am
include lib/cooloff/Makemodule.am
include lib/failover/Makemodule.am
include lib/power/Makemodule.am
include lib/reconcile/Makemodule.am
include lib/state/Makemodule.am
include resume/Makemodule.am
include suspend/Makemodule.am
include plugin/Makemodule.am
include node/Makemodule.am
include node/image/Makemodule.am
include cli/Makemodule.am
include conf/Makemodule.am
include docs/Makemodule.am
include tests/Makemodule.am
include tests/cli/Makemodule.am
include tests/fuzz/Makemodule.am
include tests/sim/Makemodule.am
include contrib/Makemodule.am
