# Counting on RDMA ports and Hermon's monitors.

lib_libinternal_la_SOURCES += \
	lib/config/device-section.c lib/config/device-section.h \
	lib/config/hermon.c lib/config/hermon.h \
	lib/config/rdma.c lib/config/rdma.h \
	lib/device/rdma-counter.c lib/device/rdma-counter.h \
	lib/device/rdma-ports.c lib/device/rdma-ports.h

daemon_libdaemon_a_SOURCES += \
	daemon/count/ports.c daemon/count/ports.h \
	daemon/count/waiters.c daemon/count/waiters.h \
	daemon/device/hermon-backend.c daemon/device/hermon-backend.h \
	daemon/device/hermon-monitor.c daemon/device/hermon-monitor.h \
	daemon/device/hermon-window.c daemon/device/hermon-window.h \
	daemon/device/port-reader.c daemon/device/port-reader.h \
	daemon/device/port-total.c daemon/device/port-total.h \
	daemon/device/rdma-backend.c daemon/device/rdma-backend.h \
	daemon/service/deferred-call.c daemon/service/deferred-call.h

pmud_LDADD += -lpthread

man_sources += docs/pmud.devices.7.scd

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-hermon-monitor tests/unit/test-hermon-window
TESTS += tests/unit/test-hermon-monitor tests/unit/test-hermon-window
tests_unit_test_hermon_monitor_SOURCES = tests/unit/test-hermon-monitor.c tests/unit/hermon-model.h
tests_unit_test_hermon_monitor_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_hermon_monitor_LDADD = daemon/libdaemon.a $(UNIT_LIBS)
tests_unit_test_hermon_window_SOURCES = tests/unit/test-hermon-window.c
tests_unit_test_hermon_window_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_hermon_window_LDADD = daemon/libdaemon.a $(UNIT_LIBS)
endif
