# Every test speaks TAP, so that the totals count cases and not programs.

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_COMPILER = $(top_srcdir)/tests/unit/run
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP VERBOSE=1 \
	PMUD_BUILD='$(abs_builddir)' PMUD_SOURCE='$(abs_srcdir)' CC='$(CC)' CFLAGS='$(CFLAGS)';

TEST_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-unused-parameter

check_PROGRAMS = tests/bench/ping-pong
tests_bench_ping_pong_SOURCES = tests/bench/ping-pong.c tests/programs/placement.h
tests_bench_ping_pong_CFLAGS = $(TEST_CFLAGS)

check_PROGRAMS += tests/bench/generate-counters
tests_bench_generate_counters_LDADD = $(program_libs) -lm
check_PROGRAMS += tests/bench/generate-samples
tests_bench_generate_samples_LDADD = $(program_libs) -lm

# These are built without CFLAGS. A sanitizer's own page faults would spoil the workload's known
# answer, and what is preloaded is called before a sanitizer has started.
plain_programs = tests/programs/workload tests/programs/fail-call tests/programs/stepper \
	tests/programs/shop tests/programs/moved-code tests/programs/waiting
preloads = tests/programs/fail-allocation.so tests/programs/old-kernel.so \
	tests/programs/stepped-clock.so \
	tests/programs/mock-sampling-pmu.so tests/programs/mock-counting-pmu.so
sampled_programs = tests/programs/sampled tests/programs/sampled-fixed \
	tests/programs/sampled-other
known_stack_libraries = tests/programs/known-stack-200.so tests/programs/known-stack-600.so
check_DATA = tests/programs/known-sleeps tests/programs/known-stack $(known_stack_libraries) \
	$(plain_programs) $(preloads) $(sampled_programs)
CLEANFILES += $(check_DATA)

PLAIN_BUILD = $(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -D_GNU_SOURCE $(TEST_CFLAGS) -O2 $< -o $@

$(plain_programs): %: %.c tests/programs/placement.h tests/programs/countdown.h
	$(PLAIN_BUILD)

$(preloads): %.so: %.c tests/programs/countdown.h
	$(PLAIN_BUILD) -shared -fPIC -ldl

# The last two have different functions at the same addresses.
tests/programs/sampled: sampled_flags = -fPIE -pie
tests/programs/sampled-fixed: sampled_flags = -no-pie
tests/programs/sampled-other: sampled_flags = -no-pie -Dtouch_pages=touch_other
$(sampled_programs): tests/programs/sampled.c tests/programs/placement.h
	$(PLAIN_BUILD) -O1 -g -fno-omit-frame-pointer -pthread $(sampled_flags)

KNOWN_STACK_BUILD = $(PLAIN_BUILD) -fomit-frame-pointer -fasynchronous-unwind-tables

tests/programs/known-stack: tests/programs/known-stack.c tests/programs/placement.h
	$(KNOWN_STACK_BUILD) -pthread -ldl

tests/programs/known-sleeps: tests/programs/known-sleeps.c tests/programs/placement.h
	$(KNOWN_STACK_BUILD) -pthread

# They differ, and yet claim the same build-id.
$(known_stack_libraries): tests/programs/known-stack-%.so: tests/programs/known-stack.c
	$(KNOWN_STACK_BUILD) -shared -fPIC -DLIBRARY=$* -Wl,--build-id=0x0123456789abcdef

# The daemon once more, with a BPF hook that misses switches. It is never installed.
hiding_hook = tests/programs/hiding-hook
check_PROGRAMS += tests/programs/pmud-hiding
tests_programs_pmud_hiding_SOURCES = $(pmud_SOURCES)
nodist_tests_programs_pmud_hiding_SOURCES = tests/programs/hiding-hook-object.c
tests_programs_pmud_hiding_LDADD = $(pmud_LDADD)

$(hiding_hook).bpf.o: $(hiding_hook).bpf.c daemon/count/bpf/hook.bpf.o
	$(BPF_BUILD)

$(hiding_hook)-object.c: daemon/count/bpf/embed.sh $(hiding_hook).bpf.o
	$(AM_V_GEN)$(SHELL) $^ >$@.tmp && mv $@.tmp $@

CLEANFILES += $(hiding_hook).bpf.o $(hiding_hook)-object.c

TESTS = tests/system/run

include tests/unit/Makefile.am

EXTRA_DIST += tests/bench tests/debian-13 tests/demo tests/fuzz tests/interface tests/lint \
	tests/lint-layers tests/package tests/programs tests/s390x tests/sysroot tests/system \
	tests/unit tests/vm

dist-hook:
	rm -rf $$(find $(distdir)/tests -name __pycache__ -o -name .deps -o -name .libs \
		-o -name .dirstamp -o -name '*.so' -o -name '*.o' -o -name '*.log' -o -name '*.trs')
