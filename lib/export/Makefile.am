# Other tools' formats.

lib_libanalysis_la_SOURCES += \
	lib/export/autofdo.c \
	lib/export/base64.c lib/export/base64.h \
	lib/export/bolt.c \
	lib/export/branch-profile.c lib/export/branch-profile.h \
	lib/export/export.c lib/export/export.h \
	lib/export/flame.c lib/export/flame.h \
	lib/export/folded.c \
	lib/export/gzip.c lib/export/gzip.h \
	lib/export/html.c \
	lib/export/html-flame.c lib/export/html-flame.h \
	lib/export/page-text.h \
	lib/export/perf.c \
	lib/export/perf-binaries.c lib/export/perf-binaries.h \
	lib/export/perf-bytes.c lib/export/perf-bytes.h \
	lib/export/perf-host.c lib/export/perf-host.h \
	lib/export/perf-sections.c lib/export/perf-sections.h \
	lib/export/pprof.c \
	lib/export/pprof-code.c lib/export/pprof-code.h \
	lib/export/pprof-message.c lib/export/pprof-message.h \
	lib/export/protobuf.h \
	lib/export/sink.c lib/export/sink.h \
	lib/export/stacks.c lib/export/stacks.h \
	lib/export/view.c lib/export/view.h

pmuctl_SOURCES += \
	cli/export-client.c cli/export-client.h \
	cli/export-file.c cli/export-file.h \
	cli/export-target.c cli/export-target.h

# In the order that embed.sh takes them. The scripts run as one.
page_sources = \
	lib/export/page/embed.sh \
	lib/export/page/page.html \
	lib/export/page/page.css \
	lib/export/page/parts.js \
	lib/export/page/flame.js \
	lib/export/page/memory.js \
	lib/export/page/branches.js \
	lib/export/page/main.js

lib/export/page-text.c: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $^ >$@.tmp && mv $@.tmp $@

nodist_lib_libanalysis_la_SOURCES = lib/export/page-text.c
CLEANFILES += lib/export/page-text.c
EXTRA_DIST += $(page_sources) lib/export/page/.eslintrc.json lib/export/page/jsconfig.json \
	lib/export/page/types.js

man_sources += docs/pmuctl-export.1.scd
dist_doc_DATA += docs/howto-bolt.md docs/howto-false-sharing.md docs/howto-mispredictions.md \
	docs/report.png

# Without CFLAGS: a sanitizer would only slow it down.
check_DATA += tests/system/stepper

tests/system/stepper: tests/system/stepper.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -D_GNU_SOURCE $(TEST_CFLAGS) -O2 $< -o $@
