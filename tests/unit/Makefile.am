if HAVE_CMOCKA
unit_tests = \
	tests/unit/base/test-decimal \
	tests/unit/base/test-duration \
	tests/unit/base/test-escape \
	tests/unit/base/test-id-map \
	tests/unit/base/test-json-reader \
	tests/unit/base/test-json-writer \
	tests/unit/base/test-prioq \
	tests/unit/base/test-sort \
	tests/unit/base/test-timestamp \
	tests/unit/cli/test-number \
	tests/unit/cli/test-response-body \
	tests/unit/client/test-snapshot \
	tests/unit/client/test-varlink \
	tests/unit/codec/test-blocks \
	tests/unit/codec/test-perfevtsel \
	tests/unit/config/test-name-pattern \
	tests/unit/config/test-pattern \
	tests/unit/config/test-sampling-section \
	tests/unit/config/test-settings \
	tests/unit/count/test-counter-value \
	tests/unit/count/test-hermon-mmio \
	tests/unit/count/test-hermon-monitor \
	tests/unit/count/test-shared-meter \
	tests/unit/count/test-wait-totals \
	tests/unit/device/test-ri-control \
	tests/unit/device/test-ri-process \
	tests/unit/diff/test-report-diff \
	tests/unit/diff/test-significance \
	tests/unit/diff/test-stable-name \
	tests/unit/event/test-event-api \
	tests/unit/event/test-ibs \
	tests/unit/event/test-libpfm \
	tests/unit/export/test-pprof-rows \
	tests/unit/history/test-counter-store \
	tests/unit/history/test-sample-history \
	tests/unit/host/test-cgroup-walk \
	tests/unit/host/test-cgroupfs \
	tests/unit/metric/test-metric \
	tests/unit/perf/test-scaler \
	tests/unit/plan/test-fit-prediction \
	tests/unit/plan/test-packer \
	tests/unit/sample/test-line-table \
	tests/unit/sample/test-record \
	tests/unit/sample/test-sample-layout \
	tests/unit/state/test-checkpoint \
	tests/unit/store/test-sample-store \
	tests/unit/unwind/test-unwinder

check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

# These two hold for every program that does not name its own, which are the unit tests.
LDADD = $(cli_archives) $(pmud_LDADD) $(CMOCKA_LIBS)
tests/unit/%.o: AM_CFLAGS = $(TEST_CFLAGS) -g

tests_unit_device_test_ri_control_SOURCES = %D%/device/test-ri-control.c %D%/device/ri-model.c
tests_unit_device_test_ri_process_LDFLAGS = -Wl,--wrap=ptrace
endif
