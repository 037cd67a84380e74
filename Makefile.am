ACLOCAL_AMFLAGS = -I build-aux/m4

profiledir = $(prefix)/lib/pmud/profiles.d

AM_CPPFLAGS = -D_GNU_SOURCE -DPMUD_PROFILE_DIR='"$(profiledir)"' \
	-DPMUD_SETTINGS='"/etc/pmud/pmud.conf"' \
	-I$(srcdir) -I$(srcdir)/include \
	$(ISAL_CFLAGS) $(JANSSON_CFLAGS) $(LIBBPF_CFLAGS) $(LIBDW_CFLAGS) $(LIBEVENT_CFLAGS) \
	$(LIBSYSTEMD_CFLAGS) $(LZMA_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS) \
	$(SQLITE_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -fvisibility=hidden -ffunction-sections -fdata-sections \
	$(HARDENING_CFLAGS) $(WERROR) \
	-Wall -Wextra -Wconversion -Wformat=2 -Wmissing-prototypes -Wshadow -Wstrict-prototypes \
	-Wundef -Wvla -Wno-unused-parameter
AM_LDFLAGS = -Wl,--gc-sections $(HARDENING_LDFLAGS)

EXTRA_DIST = .clang-format .clang-tidy LICENSE.GPL2 LICENSE.LGPL2.1 dev \
	debian/changelog debian/control debian/copyright \
	debian/libpmud-dev.install debian/libpmud0.install debian/pmud.dirs debian/pmud.install \
	debian/pmud.postrm debian/rules debian/source/format
CLEANFILES =

# Each directory of C is one archive, whose sources are in that directory's Makefile.am. A directory
# includes only from those that follow it in its list, and from lib. tests/lint-layers checks that.

cli_archives = \
	cli/libcli.a \
	cli/verbs/libverbs.a \
	cli/top/libtop.a \
	cli/topdown/libtopdown.a \
	cli/serve/libserve.a \
	cli/check/libcheck.a \
	cli/export/libexport.a \
	cli/why/libwhy.a \
	cli/diff/libdiff.a \
	cli/history/libhistory.a \
	cli/report/libreport.a \
	cli/common/libcommon.a

daemon_archives = \
	daemon/libdaemon.a \
	daemon/api/libapi.a \
	daemon/varlink/libvarlink.a \
	daemon/history/libhistory.a \
	daemon/sample/query/libquery.a \
	daemon/sample/reader/libreader.a \
	daemon/sample/libsample.a \
	daemon/sample/fetch/libfetch.a \
	daemon/sample/collect/libcollect.a \
	daemon/sample/unwind/libunwind.a \
	daemon/sample/store/libstore.a \
	daemon/sample/setup/libsetup.a \
	daemon/sample/walker/libwalker.a \
	daemon/sample/protocol/libprotocol.a \
	daemon/count/bpf/libbpf.a \
	daemon/count/cgroup-events/libcgroup-events.a \
	daemon/count/command/libcommand.a \
	daemon/count/hermon/libhermon.a \
	daemon/count/rdma/librdma.a \
	daemon/count/libcount.a \
	daemon/config/libconfig.a \
	daemon/names/reader/libreader.a \
	daemon/names/libnames.a \
	daemon/state/libstate.a \
	daemon/host/libhost.a \
	daemon/base/libbase.a

internal_archives = \
	lib/export/libexport.a \
	lib/report/libreport.a \
	lib/history/libhistory.a \
	lib/symbol/parser/libparser.a \
	lib/symbol/libsymbol.a \
	lib/unwind/libunwind.a \
	lib/perfdata/libperfdata.a \
	lib/selftest/libselftest.a \
	lib/sample/libsample.a \
	lib/count/libcount.a \
	lib/plan/libplan.a \
	lib/config/libconfig.a \
	lib/metric/libmetric.a \
	lib/perf/libperf.a \
	lib/format/libformat.a \
	lib/device/libdevice.a

libpmud_archives = \
	lib/client/libclient.la \
	lib/s390/libs390.la \
	lib/event/libevent.la \
	lib/codec/libcodec.la \
	lib/base/libbase.la

noinst_LIBRARIES = $(cli_archives) $(daemon_archives) $(internal_archives)
noinst_LTLIBRARIES = $(libpmud_archives)

# libpmud. The linker drops whatever the functions of libpmud.sym do not reach.

lib_LTLIBRARIES = lib/libpmud.la
lib_libpmud_la_SOURCES =
lib_libpmud_la_LIBADD = $(libpmud_archives) $(JANSSON_LIBS) $(PFM_LIBS)
lib_libpmud_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/lib/libpmud.sym
EXTRA_lib_libpmud_la_DEPENDENCIES = lib/libpmud.sym
EXTRA_DIST += lib/libpmud.sym
pkgconfig_DATA = lib/libpmud.pc
pkginclude_HEADERS = \
	include/pmud/branch.h \
	include/pmud/client.h \
	include/pmud/data-src.h \
	include/pmud/error.h \
	include/pmud/event.h \
	include/pmud/hermon.h \
	include/pmud/perfevtsel.h \
	include/pmud/pmud.h \
	include/pmud/s390-ri.h

# The programs link all of lib statically. libiberty demangles, and has no pkg-config file.

libs_but_pfm = $(internal_archives) $(libpmud_archives) \
	$(ISAL_LIBS) $(JANSSON_LIBS) $(LIBDW_LIBS) $(LZMA_LIBS) $(ZLIB_LIBS) \
	$(SQLITE_LIBS) $(ZSTD_LIBS) -liberty -lm
program_libs = $(libs_but_pfm) $(PFM_LIBS)

sbin_PROGRAMS = pmud
pmud_SOURCES = daemon/main.c
pmud_LDADD = $(daemon_archives) $(program_libs) $(LIBBPF_LIBS) $(LIBEVENT_LIBS) \
	$(LIBSYSTEMD_LIBS) -lpthread

# It loads libpfm4 on demand. --undefined takes lazy-libpfm.c, which does that, from its archive.
bin_PROGRAMS = pmuctl
pmuctl_SOURCES = cli/main.c
pmuctl_LDFLAGS = $(AM_LDFLAGS) -Wl,--undefined=pfm_initialize
pmuctl_LDADD = $(cli_archives) $(libs_but_pfm) $(LIBEVENT_HTTP_LIBS) $(NCURSES_LIBS)

# For Prometheus and Grafana

rulesdir = $(pkgdatadir)/prometheus
dist_rules_DATA = prometheus/pmud-alerts.yml prometheus/pmud-recording.yml
EXTRA_DIST += prometheus/pmud-tests.yml

dashboarddir = $(pkgdatadir)/grafana
dist_dashboard_DATA = grafana/pmud.json
EXTRA_DIST += grafana/dashboard.py

include cli/Makefile.am
include cli/check/Makefile.am
include cli/common/Makefile.am
include cli/diff/Makefile.am
include cli/export/Makefile.am
include cli/history/Makefile.am
include cli/report/Makefile.am
include cli/serve/Makefile.am
include cli/top/Makefile.am
include cli/topdown/Makefile.am
include cli/verbs/Makefile.am
include cli/why/Makefile.am
include completion/Makefile.am
include daemon/Makefile.am
include daemon/api/Makefile.am
include daemon/base/Makefile.am
include daemon/config/Makefile.am
include daemon/count/Makefile.am
include daemon/count/bpf/Makefile.am
include daemon/count/cgroup-events/Makefile.am
include daemon/count/command/Makefile.am
include daemon/count/hermon/Makefile.am
include daemon/count/rdma/Makefile.am
include daemon/history/Makefile.am
include daemon/host/Makefile.am
include daemon/names/Makefile.am
include daemon/names/reader/Makefile.am
include daemon/sample/Makefile.am
include daemon/sample/collect/Makefile.am
include daemon/sample/fetch/Makefile.am
include daemon/sample/protocol/Makefile.am
include daemon/sample/query/Makefile.am
include daemon/sample/reader/Makefile.am
include daemon/sample/setup/Makefile.am
include daemon/sample/store/Makefile.am
include daemon/sample/unwind/Makefile.am
include daemon/sample/walker/Makefile.am
include daemon/state/Makefile.am
include daemon/varlink/Makefile.am
include docs/Makefile.am
include lib/base/Makefile.am
include lib/client/Makefile.am
include lib/codec/Makefile.am
include lib/config/Makefile.am
include lib/count/Makefile.am
include lib/device/Makefile.am
include lib/event/Makefile.am
include lib/export/Makefile.am
include lib/format/Makefile.am
include lib/history/Makefile.am
include lib/metric/Makefile.am
include lib/perf/Makefile.am
include lib/perfdata/Makefile.am
include lib/plan/Makefile.am
include lib/report/Makefile.am
include lib/s390/Makefile.am
include lib/sample/Makefile.am
include lib/selftest/Makefile.am
include lib/symbol/Makefile.am
include lib/symbol/parser/Makefile.am
include lib/unwind/Makefile.am
include systemd/Makefile.am
include tests/Makefile.am
