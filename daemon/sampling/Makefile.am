# Sampling: the kernel's side in the library, and the samplers and their history in the daemon.

lib_libinternal_la_SOURCES += \
	lib/perf/core-pmus.c lib/perf/core-pmus.h \
	lib/perf/hash.h \
	lib/perf/recipe-draft.c lib/perf/recipe-draft.h \
	lib/perf/recipe.c lib/perf/recipe.h \
	lib/perf/ring.c lib/perf/ring.h \
	lib/perf/sampling-request.c lib/perf/sampling-request.h \
	lib/perf/tap.c lib/perf/tap.h

lib_libanalysis_la_SOURCES += \
	lib/report/symbols/extract.c lib/report/symbols/extract.h \
	lib/report/symbols/line-table.c lib/report/symbols/line-table.h \
	lib/report/symbols/public-file.c lib/report/symbols/public-file.h

daemon_libdaemon_a_SOURCES += \
	daemon/sampling/binaries.c daemon/sampling/binaries.h \
	daemon/sampling/collector.c daemon/sampling/collector.h \
	daemon/sampling/coverage.c daemon/sampling/coverage.h \
	daemon/sampling/excerpt.c daemon/sampling/excerpt.h \
	daemon/sampling/forge.c daemon/sampling/forge.h \
	daemon/sampling/gaps.c daemon/sampling/gaps.h \
	daemon/sampling/governor.c daemon/sampling/governor.h \
	daemon/sampling/archive.c daemon/sampling/archive.h \
	daemon/sampling/ladder.c daemon/sampling/ladder.h \
	daemon/sampling/lineup.c daemon/sampling/lineup.h \
	daemon/sampling/menu.c daemon/sampling/menu.h \
	daemon/sampling/merge.c daemon/sampling/merge.h \
	daemon/sampling/moved-memory.c daemon/sampling/moved-memory.h \
	daemon/sampling/perf-map.c daemon/sampling/perf-map.h \
	daemon/sampling/process.c daemon/sampling/process.h \
	daemon/sampling/processes.c daemon/sampling/processes.h \
	daemon/sampling/redact.c daemon/sampling/redact.h \
	daemon/sampling/replay.c daemon/sampling/replay.h \
	daemon/sampling/roster.c daemon/sampling/roster.h \
	daemon/sampling/sample-totals.c daemon/sampling/sample-totals.h \
	daemon/sampling/sampler.c daemon/sampling/sampler.h \
	daemon/sampling/sampling.c daemon/sampling/sampling.h \
	daemon/sampling/sighting.c daemon/sampling/sighting.h \
	daemon/sampling/status.c daemon/sampling/status.h \
	daemon/sampling/stream.c daemon/sampling/stream.h \
	daemon/sampling/troubles.c daemon/sampling/troubles.h \
	daemon/sampling/binary-jobs.c daemon/sampling/binary-jobs.h \
	daemon/sampling/binary-search.c daemon/sampling/binary-search.h \
	daemon/sampling/inspector.c daemon/sampling/inspector.h \
	daemon/sampling/jit-maps.c daemon/sampling/jit-maps.h \
	daemon/sampling/read-queue.c daemon/sampling/read-queue.h \
	daemon/sampling/reader.c daemon/sampling/reader.h \
	daemon/sampling/reader-socket.c daemon/sampling/reader-socket.h \
	daemon/sampling/readers.c daemon/sampling/readers.h \
	daemon/sampling/replay-files.c daemon/sampling/replay-files.h \
	daemon/sampling/symbol-cache.c daemon/sampling/symbol-cache.h \
	daemon/sampling/cgroup-key.h daemon/sampling/reader-protocol.h \
	daemon/service/sample-query.c daemon/service/sample-query.h \
	daemon/service/sample-totals-answer.c daemon/service/sample-totals-answer.h \
	daemon/service/workers.c daemon/service/workers.h

pmuctl_SOURCES += cli/sampling.c cli/sampling.h

# Without CFLAGS, like the other workload. The two have different functions at the same addresses.
sampled_flags = -D_GNU_SOURCE $(TEST_CFLAGS) -O1 -g -fno-omit-frame-pointer -pthread
sampling_test_programs = tests/sampled tests/sampled-fixed tests/sampled-other \
	tests/system/sampling-pmu.so
check_DATA += $(sampling_test_programs)
CLEANFILES += $(sampling_test_programs)
EXTRA_DIST += tests/sampled.c

tests/sampled: tests/sampled.c tests/placement.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(sampled_flags) -fPIE -pie $< -o $@

tests/sampled-fixed: tests/sampled.c tests/placement.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(sampled_flags) -no-pie $< -o $@

tests/sampled-other: tests/sampled.c tests/placement.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(sampled_flags) -no-pie -Dtouch_pages=touch_other $< -o $@

tests/system/sampling-pmu.so: tests/system/sampling-pmu.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -D_GNU_SOURCE $(TEST_CFLAGS) -O2 -shared -fPIC $< -ldl -o $@

man_sources += docs/pmud.sampling.5.scd
dist_doc_DATA += docs/sampling.md

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-sampling-heaps
TESTS += tests/unit/test-sampling-heaps
tests_unit_test_sampling_heaps_SOURCES = tests/unit/test-sampling-heaps.c
tests_unit_test_sampling_heaps_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_sampling_heaps_LDADD = daemon/libdaemon.a $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test-line-table
TESTS += tests/unit/test-line-table
tests_unit_test_line_table_SOURCES = tests/unit/test-line-table.c
# It reads its own source lines.
tests_unit_test_line_table_CFLAGS = $(TEST_CFLAGS) -g
tests_unit_test_line_table_LDADD = lib/libanalysis.la $(UNIT_LIBS)
endif
