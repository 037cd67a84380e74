# Decoding samples, symbols and reports.

pkginclude_HEADERS += include/pmud/branch.h include/pmud/data-src.h

lib_libinternal_la_SOURCES += \
	lib/perf/period-scale.c lib/perf/period-scale.h \
	lib/sample/branch.c lib/sample/branch.h \
	lib/sample/cursor.h \
	lib/sample/data-src.c lib/sample/data-src.h \
	lib/sample/event-traits.c lib/sample/event-traits.h \
	lib/sample/frames.c lib/sample/frames.h \
	lib/sample/record.c lib/sample/record.h \
	lib/sample/record-size.c lib/sample/record-size.h \
	lib/sample/source.c lib/sample/source.h

# libiberty demangles, and has no pkg-config file.
lib_libanalysis_la_LIBADD += -liberty
lib_libanalysis_la_SOURCES += \
	lib/perf/data-deferred.c lib/perf/data-deferred.h \
	lib/perf/data-event.c lib/perf/data-event.h \
	lib/perf/data-header.c lib/perf/data-header.h \
	lib/perf/data-input.c lib/perf/data-input.h \
	lib/perf/data-layout.c lib/perf/data-layout.h \
	lib/perf/data-queue.c lib/perf/data-queue.h \
	lib/perf/data-replay.c lib/perf/data-replay.h \
	lib/perf/data-simpleperf.c lib/perf/data-simpleperf.h \
	lib/perf/data-stream.c lib/perf/data-stream.h \
	lib/perf/recording.c lib/perf/recording.h \
	lib/report/analysis.c lib/report/analysis.h \
	lib/report/branches.c \
	lib/report/build-id.c lib/report/build-id.h \
	lib/report/call-tree.c lib/report/call-tree.h \
	lib/report/choice.c lib/report/choice.h \
	lib/report/contention.c lib/report/contention.h \
	lib/report/helper.c lib/report/helper.h \
	lib/report/latency.c lib/report/latency.h \
	lib/report/layout.c lib/report/layout.h \
	lib/report/memory.c \
	lib/report/memory-tables.c lib/report/memory-tables.h \
	lib/report/names.c lib/report/names.h \
	lib/report/ranking.c lib/report/ranking.h \
	lib/report/report.c lib/report/report.h \
	lib/report/rows.c lib/report/rows.h \
	lib/report/spaces.c lib/report/spaces.h \
	lib/report/stacks.c \
	lib/report/symbols.c lib/report/symbols.h \
	lib/report/symbols/child.c lib/report/symbols/child.h \
	lib/report/symbols/confine.c lib/report/symbols/confine.h \
	lib/report/symbols/elf-jobs.c \
	lib/report/symbols/failures.c lib/report/symbols/failures.h \
	lib/report/symbols/finder.c lib/report/symbols/finder.h \
	lib/report/symbols/jobs.h \
	lib/report/symbols/protocol.h \
	lib/report/symbols/table.c lib/report/symbols/table.h \
	lib/report/symbols/text-jobs.c \
	lib/report/warnings.c lib/report/warnings.h

pmuctl_SOURCES += \
	cli/dump.c \
	cli/report.c \
	cli/report-branches.c \
	cli/report-memory.c \
	cli/report-text.c cli/report-text.h

man_sources += docs/pmuctl-report.1.scd
dist_doc_DATA += docs/reports.md

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-record
TESTS += tests/unit/test-record
tests_unit_test_record_SOURCES = tests/unit/test-record.c
tests_unit_test_record_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_record_LDADD = lib/libanalysis.la $(UNIT_LIBS)
endif
