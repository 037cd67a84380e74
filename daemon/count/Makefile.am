# Counting, and its back ends.

daemon_libdaemon_a_SOURCES += \
	daemon/count/backend.h \
	daemon/count/budget.c daemon/count/budget.h \
	daemon/count/children/backend.c daemon/count/children/backend.h \
	daemon/count/children/meter.c daemon/count/children/meter.h \
	daemon/count/counting.c daemon/count/counting.h \
	daemon/count/cpus.c daemon/count/cpus.h \
	daemon/count/fair-share.c daemon/count/fair-share.h \
	daemon/count/group.c daemon/count/group.h \
	daemon/count/keeper.c daemon/count/keeper.h \
	daemon/count/kernel/backend.c daemon/count/kernel/backend.h \
	daemon/count/kernel/meter.c daemon/count/kernel/meter.h \
	daemon/count/matching.c daemon/count/matching.h \
	daemon/count/plan.c daemon/count/plan.h \
	daemon/count/reading.c daemon/count/reading.h \
	daemon/count/registry.c daemon/count/registry.h \
	daemon/count/saved-series.c daemon/count/saved-series.h \
	daemon/count/series.c daemon/count/series.h \
	daemon/count/shared/backend.c daemon/count/shared/backend.h \
	daemon/count/shared/census.c daemon/count/shared/census.h \
	daemon/count/shared/columns.c daemon/count/shared/columns.h \
	daemon/count/shared/credit.c daemon/count/shared/credit.h \
	daemon/count/shared/hook.c daemon/count/shared/hook.h \
	daemon/count/shared/layout.h \
	daemon/count/shared/ledger.c daemon/count/shared/ledger.h \
	daemon/count/shared/meter.c daemon/count/shared/meter.h \
	daemon/count/shared/notices.c daemon/count/shared/notices.h \
	daemon/count/shared/rig.c daemon/count/shared/rig.h \
	daemon/count/shared/saved.c daemon/count/shared/saved.h \
	daemon/count/sweeper.c daemon/count/sweeper.h \
	daemon/count/tally.c daemon/count/tally.h \
	daemon/count/totals.c daemon/count/totals.h

nodist_daemon_libdaemon_a_SOURCES += daemon/count/shared/hook-object.c

# BPF is the same for every processor, so the build machine's clang serves a cross build too.
hook = daemon/count/shared/hook
hook_headers = \
	daemon/count/shared/booking.bpf.h \
	daemon/count/shared/event-times.bpf.h \
	daemon/count/shared/hidden-switches.bpf.h \
	daemon/count/shared/kernel-types.bpf.h \
	daemon/count/shared/maps.bpf.h \
	daemon/count/shared/moves.bpf.h \
	daemon/count/shared/task-records.bpf.h

BPF_BUILD = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) -target $(BPF_TARGET) -O2 -g \
	-fdebug-prefix-map=$(abs_builddir)=. -Wall -Wextra -Wconversion -Wno-unused-parameter \
	$(WERROR) $(LIBBPF_CFLAGS:-I%=-isystem%) $(BPF_CPPFLAGS) -c $< -o $@

$(hook).bpf.o: $(hook).bpf.c $(hook_headers) daemon/count/shared/layout.h
	$(BPF_BUILD)

$(hook)-object.c: daemon/count/shared/embed.sh $(hook).bpf.o
	$(AM_V_GEN)$(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(hook).bpf.c $(hook_headers) daemon/count/shared/embed.sh
CLEANFILES += $(hook).bpf.o $(hook)-object.c

# The daemon once more for the tests, with a hook that misses switches. It is never installed.
hiding_hook = tests/system/hiding-hook
check_PROGRAMS += tests/system/pmud-hiding
tests_system_pmud_hiding_SOURCES = $(pmud_SOURCES)
nodist_tests_system_pmud_hiding_SOURCES = tests/system/hiding-hook-object.c
tests_system_pmud_hiding_LDADD = $(pmud_LDADD)

$(hiding_hook).bpf.o: $(hiding_hook).bpf.c $(hook).bpf.o
	$(BPF_BUILD)

$(hiding_hook)-object.c: daemon/count/shared/embed.sh $(hiding_hook).bpf.o
	$(AM_V_GEN)$(SHELL) $^ >$@.tmp && mv $@.tmp $@

CLEANFILES += $(hiding_hook).bpf.o $(hiding_hook)-object.c
