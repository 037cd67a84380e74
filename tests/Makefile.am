# Every test speaks TAP, so that the totals count cases and not programs.

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP VERBOSE=1 \
	PMUD_BUILD='$(abs_builddir)' PMUD_SOURCE='$(abs_srcdir)' CC='$(CC)' CFLAGS='$(CFLAGS)';

check_PROGRAMS = tests/workload
tests_workload_SOURCES = tests/workload.c
tests_workload_CFLAGS = $(TEST_CFLAGS)
# A sanitizer's own page faults would spoil the known answer.
tests_workload_LINK = $(CCLD) -o $@
tests/workload-workload.$(OBJEXT): override CFLAGS = -O2

check_PROGRAMS += tests/bench/ping-pong
tests_bench_ping_pong_SOURCES = tests/bench/ping-pong.c
tests_bench_ping_pong_CFLAGS = $(TEST_CFLAGS)

TEST_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-unused-parameter

check_LTLIBRARIES = tests/system/stand-in.la
tests_system_stand_in_la_SOURCES = tests/system/stand-in.c
tests_system_stand_in_la_CFLAGS = $(TEST_CFLAGS)
tests_system_stand_in_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_system_stand_in_la_LIBADD = -ldl

TESTS = tests/system/run

include tests/unit/Makefile.am

EXTRA_DIST += tests/bench tests/demo tests/lint tests/system tests/vm

dist-hook:
	rm -rf $$(find $(distdir)/tests -name __pycache__ -o -name .deps -o -name .libs \
		-o -name .dirstamp -o -name '*.l[ao]' -o -name '*.o' -o -name '*.log' -o -name '*.trs')
