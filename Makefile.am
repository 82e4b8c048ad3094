# One non-recursive build. Each folder lists its own sources and unit tests in its module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/proxy $(DEPS_CFLAGS) $(PSL_CFLAGS) \
	$(HIREDIS_CFLAGS) $(SECCOMP_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS) $(HARDEN_CFLAGS) $(LTO_CFLAGS)
AM_LDFLAGS = $(HARDEN_LDFLAGS) $(NO_LTO_LDFLAGS)
ARFLAGS = cr

bin_PROGRAMS = keymoat
keymoat_SOURCES = proxy/main.c
keymoat_LDFLAGS = $(HARDEN_LDFLAGS) $(LAYOUT_LDFLAGS)
EXTRA_keymoat_DEPENDENCIES = proxy/hot.ld
# The loader searches libraries in this order, and most symbols are in the first three.
keymoat_LDADD = libkeymoat.a -lcrypto -lc -lssl $(DEPS_LIBS)

noinst_LIBRARIES = libkeymoat.a
libkeymoat_a_SOURCES =
nodist_libkeymoat_a_SOURCES =

# Every other program is a test.
LDADD = libkeymoat.a $(DEPS_LIBS) $(CMOCKA_LIBS)
unit_tests =
if HAVE_CMOCKA
check_PROGRAMS = $(unit_tests)
TESTS = $(unit_tests)
endif

CLEANFILES =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md SECURITY.md proxy/hot.ld \
	tests/unit/random.h tests/unit/unit.h

# To a folder in EXTRA_DIST, automake would add all that its namesake in the build tree holds.
dist_folders = deploy docs

dist-hook:
	for folder in $(dist_folders); do \
	    $(MKDIR_P) "$(distdir)/$$folder" && \
	    cp -fpR "$(srcdir)/$$folder/." "$(distdir)/$$folder" || exit; \
	done

include $(srcdir)/proxy/audit/module.am
include $(srcdir)/proxy/auth/module.am
include $(srcdir)/proxy/base/module.am
include $(srcdir)/proxy/cli/module.am
include $(srcdir)/proxy/config/module.am
include $(srcdir)/proxy/confine/module.am
include $(srcdir)/proxy/conn/module.am
include $(srcdir)/proxy/content/module.am
include $(srcdir)/proxy/creds/module.am
include $(srcdir)/proxy/dns/module.am
include $(srcdir)/proxy/files/module.am
include $(srcdir)/proxy/frontend/module.am
include $(srcdir)/proxy/home/module.am
include $(srcdir)/proxy/http/module.am
include $(srcdir)/proxy/ipc/module.am
include $(srcdir)/proxy/json/module.am
include $(srcdir)/proxy/kubernetes/module.am
include $(srcdir)/proxy/learn/module.am
include $(srcdir)/proxy/logs/module.am
include $(srcdir)/proxy/mint/module.am
include $(srcdir)/proxy/net/module.am
include $(srcdir)/proxy/policy/module.am
include $(srcdir)/proxy/postgres/module.am
include $(srcdir)/proxy/project/module.am
include $(srcdir)/proxy/project_policy/module.am
include $(srcdir)/proxy/redact/module.am
include $(srcdir)/proxy/registry/module.am
include $(srcdir)/proxy/request/module.am
include $(srcdir)/proxy/fairness/module.am
include $(srcdir)/proxy/run/module.am
include $(srcdir)/proxy/sandbox/module.am
include $(srcdir)/proxy/score/module.am
include $(srcdir)/proxy/seccomp_rules/module.am
include $(srcdir)/proxy/ssh/module.am
include $(srcdir)/proxy/store/module.am
include $(srcdir)/proxy/supervisor/module.am
include $(srcdir)/proxy/tenant/module.am
include $(srcdir)/proxy/tool_settings/module.am
include $(srcdir)/proxy/tty/module.am
include $(srcdir)/proxy/user_files/module.am
include $(srcdir)/proxy/worker/module.am
include $(srcdir)/ca/module.am
include $(srcdir)/netns/module.am
include $(srcdir)/policies/module.am
include $(srcdir)/docs/module.am
include $(srcdir)/tests/module.am
include $(srcdir)/tests/sim/module.am
include $(srcdir)/tests/fuzz/module.am
