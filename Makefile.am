ACLOCAL_AMFLAGS = -I build-aux/m4

profiledir = $(prefix)/lib/pmud/profiles.d
sysusersdir = $(prefix)/lib/sysusers.d
varlinkdir = $(datadir)/pmud/varlink

AM_CPPFLAGS = -D_GNU_SOURCE -DPMUD_PROFILE_DIR='"$(profiledir)"' \
	-DPMUD_SETTINGS='"/etc/pmud/pmud.conf"' \
	-I$(srcdir)/include -I$(srcdir)/lib -I$(srcdir)/daemon -I$(srcdir)/cli \
	$(JANSSON_CFLAGS) $(LIBBPF_CFLAGS) $(LIBDW_CFLAGS) $(LIBEVENT_CFLAGS) $(LIBSYSTEMD_CFLAGS) \
	$(ZLIB_CFLAGS) $(ZSTD_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -fvisibility=hidden $(HARDENING_CFLAGS) $(WERROR) \
	-Wall -Wextra -Wconversion -Wformat=2 -Wmissing-prototypes -Wshadow -Wstrict-prototypes \
	-Wundef -Wvla -Wno-unused-parameter
AM_LDFLAGS = $(HARDENING_LDFLAGS)

EXTRA_DIST = .clang-format .clang-tidy LICENSE.GPL2 LICENSE.LGPL2.1 dev \
	debian/changelog debian/control debian/copyright \
	debian/libpmud-dev.install debian/libpmud0.install debian/pmud.dirs debian/pmud.install \
	debian/pmud.postrm debian/rules debian/source/format
CLEANFILES =

# The programs link the library's code statically, internals included. libpmud exports the API.

noinst_LTLIBRARIES = lib/libinternal.la
lib_libinternal_la_LIBADD = $(JANSSON_LIBS) $(PFM_LIBS)
lib_libinternal_la_SOURCES = \
	lib/base/array.c lib/base/array.h \
	lib/base/bitmap.c lib/base/bitmap.h \
	lib/base/buffer.c lib/base/buffer.h \
	lib/base/cleanup.h \
	lib/base/clock.h \
	lib/base/decimal.c lib/base/decimal.h \
	lib/base/duration.c lib/base/duration.h \
	lib/base/error.c lib/base/error.h \
	lib/base/escape.c lib/base/escape.h \
	lib/base/file.c lib/base/file.h \
	lib/base/id-map.c lib/base/id-map.h \
	lib/base/log-level.h \
	lib/base/nearest.c lib/base/nearest.h \
	lib/base/suggestion.c lib/base/suggestion.h \
	lib/base/text.c lib/base/text.h \
	lib/config/access.c lib/config/access.h \
	lib/config/cadvisor.c lib/config/cadvisor.h \
	lib/config/count.c lib/config/count.h \
	lib/config/devices.c lib/config/devices.h \
	lib/config/diagnostics.c lib/config/diagnostics.h \
	lib/config/ini.c lib/config/ini.h \
	lib/config/match.c lib/config/match.h \
	lib/config/pattern.c lib/config/pattern.h \
	lib/config/profile.c lib/config/profile.h \
	lib/config/sampling.c lib/config/sampling.h \
	lib/config/settings.c lib/config/settings.h \
	lib/config/text-file.c lib/config/text-file.h \
	lib/metric/compiler.c lib/metric/compiler.h \
	lib/metric/constants.c lib/metric/constants.h \
	lib/metric/expression.c lib/metric/expression.h \
	lib/metric/intel.c lib/metric/intel.h \
	lib/metric/metric.c lib/metric/metric.h \
	lib/metric/operands.c lib/metric/operands.h \
	lib/metric/parser.c lib/metric/parser.h \
	lib/metric/preset.c lib/metric/preset.h \
	lib/perf/capability.c lib/perf/capability.h \
	lib/perf/counter.c lib/perf/counter.h \
	lib/perf/diagnose.c lib/perf/diagnose.h \
	lib/perf/scaler.c lib/perf/scaler.h \
	lib/perf/state.c lib/perf/state.h \
	lib/varlink/address.h \
	lib/varlink/client.c \
	lib/varlink/json-writer.c lib/varlink/json-writer.h \
	lib/varlink/link.c lib/varlink/link.h \
	lib/varlink/peer-options.h \
	lib/varlink/reader-group.h \
	lib/varlink/snapshot.c lib/varlink/snapshot.h

# Reports and exports are apart, so that libpmud does not need elfutils.
noinst_LTLIBRARIES += lib/libanalysis.la
lib_libanalysis_la_SOURCES =
lib_libanalysis_la_LIBADD = $(LIBDW_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS)

lib_LTLIBRARIES = lib/libpmud.la
lib_libpmud_la_SOURCES =
lib_libpmud_la_LIBADD = lib/libinternal.la
lib_libpmud_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/lib/libpmud.sym
EXTRA_lib_libpmud_la_DEPENDENCIES = lib/libpmud.sym
EXTRA_DIST += lib/libpmud.sym
pkgconfig_DATA = lib/libpmud.pc
pkginclude_HEADERS = \
	include/pmud/client.h \
	include/pmud/error.h \
	include/pmud/event.h \
	include/pmud/perfevtsel.h \
	include/pmud/pmud.h

# The daemon. All but main() is an archive, so that unit tests can link it.

dist_varlink_DATA = \
	daemon/service/io.pmud.counters.varlink \
	daemon/service/io.pmud.events.varlink \
	daemon/service/io.pmud.exports.varlink \
	daemon/service/io.pmud.hardware.varlink \
	daemon/service/io.pmud.profiles.varlink \
	daemon/service/io.pmud.reports.varlink \
	daemon/service/io.pmud.status.varlink \
	daemon/service/io.systemd.service.varlink \
	daemon/service/org.varlink.service.varlink

daemon/service/descriptions.c: daemon/service/embed.sh $(dist_varlink_DATA)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += daemon/service/embed.sh
CLEANFILES += daemon/service/descriptions.c

noinst_LIBRARIES = daemon/libdaemon.a
nodist_daemon_libdaemon_a_SOURCES = daemon/service/descriptions.c
daemon_libdaemon_a_SOURCES = \
	daemon/cgroup/hierarchy.c daemon/cgroup/hierarchy.h \
	daemon/cgroup/tree.c daemon/cgroup/tree.h \
	daemon/configuration.c daemon/configuration.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/holds.c daemon/holds.h \
	daemon/last-good.c daemon/last-good.h \
	daemon/live-profiles.c daemon/live-profiles.h \
	daemon/log.c daemon/log.h \
	daemon/loop.h \
	daemon/privileges.c daemon/privileges.h \
	daemon/service/access.c daemon/service/access.h \
	daemon/service/answer.c daemon/service/answer.h \
	daemon/service/call.c daemon/service/call.h \
	daemon/service/client-socket.c daemon/service/client-socket.h \
	daemon/service/connection.c daemon/service/connection.h \
	daemon/service/interfaces.h \
	daemon/service/io.pmud.counters.c \
	daemon/service/io.pmud.events.c \
	daemon/service/io.pmud.exports.c \
	daemon/service/io.pmud.hardware.c \
	daemon/service/io.pmud.profiles.c \
	daemon/service/io.pmud.reports.c \
	daemon/service/io.pmud.status.c \
	daemon/service/io.systemd.service.c \
	daemon/service/listener.c daemon/service/listener.h \
	daemon/service/org.varlink.service.c \
	daemon/service/peer.c daemon/service/peer.h \
	daemon/service/query.c daemon/service/query.h \
	daemon/service/quota.c daemon/service/quota.h \
	daemon/service/reading-json.c daemon/service/reading-json.h \
	daemon/service/recent-answer.c daemon/service/recent-answer.h \
	daemon/service/server.c daemon/service/server.h \
	daemon/service/status-profile.c daemon/service/status-profile.h \
	daemon/service/watch.c daemon/service/watch.h \
	daemon/state/checkpoint.c daemon/state/checkpoint.h \
	daemon/state/codec.c daemon/state/codec.h \
	daemon/state/store.c daemon/state/store.h \
	daemon/thread.h

sbin_PROGRAMS = pmud
pmud_SOURCES = daemon/main.c
pmud_LDADD = daemon/libdaemon.a lib/libanalysis.la lib/libinternal.la $(LIBBPF_LIBS) $(LIBEVENT_LIBS) $(LIBSYSTEMD_LIBS)

bin_PROGRAMS = pmuctl
pmuctl_LDADD = lib/libanalysis.la lib/libinternal.la $(LIBEVENT_HTTP_LIBS) $(NCURSES_LIBS)
pmuctl_SOURCES = \
	cli/check.c \
	cli/command-line.c cli/command-line.h \
	cli/compose.c \
	cli/decode.c \
	cli/encode.c \
	cli/events.c cli/events.h \
	cli/export.c \
	cli/hold.c \
	cli/import.c \
	cli/list.c \
	cli/live-profile.c cli/live-profile.h \
	cli/log-level.c \
	cli/main.c \
	cli/meaning.c cli/meaning.h \
	cli/number.c cli/number.h \
	cli/output.c cli/output.h \
	cli/read.c \
	cli/readings.c cli/readings.h \
	cli/registers.c cli/registers.h \
	cli/reload.c \
	cli/sample-now.c cli/sample-now.h \
	cli/selftest.c \
	cli/stat.c \
	cli/status.c \
	cli/table.c cli/table.h \
	cli/verb.h \
	cli/waiter.c cli/waiter.h \
	cli/watch.c

# systemd

systemdsystemunit_DATA = systemd/pmud.service
dist_systemdsystemunit_DATA = systemd/pmud.socket
dist_sysusers_DATA = systemd/sysusers.d/pmud.conf
dist_profile_DATA = systemd/profiles.d/default.conf

systemd/pmud.service: systemd/pmud.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(SED) -e 's|@bindir[@]|$(bindir)|' -e 's|@sbindir[@]|$(sbindir)|' $< >$@

EXTRA_DIST += systemd/pmud.service.in
CLEANFILES += systemd/pmud.service

# Documentation

man_sources = docs/pmuctl.1.scd docs/pmud.8.scd docs/pmud.conf.5.scd docs/pmud.events.7.scd \
	docs/pmud.metrics.7.scd docs/pmud.profile.5.scd
dist_doc_DATA = NEWS README.md docs/architecture.md docs/backends.md docs/cost.md docs/counting.md \
	docs/planner.md docs/robustness.md docs/saved-state.md docs/security.md docs/testing.md docs/varlink.md \
	examples/read-totals.c
EXTRA_DIST += $(man_sources)

if HAVE_SCDOC
man_MANS = $(man_sources:.scd=)
CLEANFILES += $(man_MANS)

# The first line tells man that there are tables.
$(man_MANS): docs/%: docs/%.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { printf "'\\\\\" t\\n" && $(SCDOC) <$<; } >$@.tmp && \
	mv $@.tmp $@
endif

include tests/Makefile.am

include lib/event/Makefile.am
include lib/plan/Makefile.am
include daemon/count/Makefile.am
include lib/report/Makefile.am
include lib/export/Makefile.am
include daemon/sampling/Makefile.am
include lib/device/Makefile.am
include daemon/device/Makefile.am
include cli/serve/Makefile.am
include cli/top/Makefile.am
