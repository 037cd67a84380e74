# The Prometheus exporter.

pmuctl_SOURCES += \
	cli/serve/authorize.c cli/serve/authorize.h \
	cli/serve/body.c cli/serve/body.h \
	cli/serve/cgroup-names.c cli/serve/cgroup-names.h \
	cli/serve/compressor.c cli/serve/compressor.h \
	cli/serve/counter-metrics.c cli/serve/counter-metrics.h \
	cli/serve/counters.c cli/serve/counters.h \
	cli/serve/exporter.h \
	cli/serve/exposition.c cli/serve/exposition.h \
	cli/serve/health-metrics.c cli/serve/health-metrics.h \
	cli/serve/http.c cli/serve/http.h \
	cli/serve/identity.c cli/serve/identity.h \
	cli/serve/inquiry.c cli/serve/inquiry.h \
	cli/serve/listeners.c cli/serve/listeners.h \
	cli/serve/pprof-pull.c \
	cli/serve/sample-metrics.c cli/serve/sample-metrics.h \
	cli/serve/scrape.c \
	cli/serve/serve.c \
	cli/serve/socket-owner.c cli/serve/socket-owner.h \
	cli/serve/subjects.c cli/serve/subjects.h
AM_CPPFLAGS += $(ISAL_CFLAGS)
pmuctl_LDADD += $(ISAL_LIBS)

lib_libinternal_la_SOURCES += lib/varlink/json-reader.c lib/varlink/json-reader.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-json-reader
TESTS += tests/unit/test-json-reader
tests_unit_test_json_reader_SOURCES = tests/unit/test-json-reader.c
tests_unit_test_json_reader_CFLAGS = $(TEST_CFLAGS)
tests_unit_test_json_reader_LDADD = $(UNIT_LIBS)
endif

systemdsystemunit_DATA += systemd/pmud-exporter.service
dist_systemdsystemunit_DATA += systemd/pmud-exporter.socket systemd/pmud-exporter-netlink.socket

systemd/pmud-exporter.service: systemd/pmud-exporter.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|@bindir[@]|$(bindir)|' $< >$@

rulesdir = $(datadir)/pmud/prometheus
dist_rules_DATA = prometheus/pmud-alerts.yml prometheus/pmud-recording.yml

EXTRA_DIST += prometheus/pmud-tests.yml systemd/pmud-exporter.service.in
CLEANFILES += systemd/pmud-exporter.service
man_sources += docs/pmuctl-serve.1.scd
