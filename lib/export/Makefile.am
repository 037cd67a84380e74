%C%_libexport_a_SOURCES = \
	%D%/autofdo.c \
	%D%/base64.c %D%/base64.h \
	%D%/bolt.c \
	%D%/branch-profile.c %D%/branch-profile.h \
	%D%/export.c %D%/export.h \
	%D%/flame.c %D%/flame.h \
	%D%/folded.c \
	%D%/gzip.c %D%/gzip.h \
	%D%/html.c \
	%D%/html-flame.c %D%/html-flame.h \
	%D%/page-text.h \
	%D%/perf.c \
	%D%/perf-binaries.c %D%/perf-binaries.h \
	%D%/perf-bytes.c %D%/perf-bytes.h \
	%D%/perf-host.c %D%/perf-host.h \
	%D%/perf-sections.c %D%/perf-sections.h \
	%D%/pprof.c \
	%D%/pprof-code.c %D%/pprof-code.h \
	%D%/pprof-message.c %D%/pprof-message.h \
	%D%/protobuf.h \
	%D%/sink.c %D%/sink.h \
	%D%/stacks.c %D%/stacks.h \
	%D%/view.c %D%/view.h

# In the order that embed.sh takes them. The scripts run as one.
page_sources = \
	%D%/page/embed.sh \
	%D%/page/page.html \
	%D%/page/page.css \
	%D%/page/parts.js \
	%D%/page/flame.js \
	%D%/page/memory.js \
	%D%/page/branches.js \
	%D%/page/main.js

nodist_%C%_libexport_a_SOURCES = %D%/page-text.c
%D%/page-text.c: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(page_sources) %D%/page/.eslintrc.json %D%/page/jsconfig.json %D%/page/types.js
CLEANFILES += %D%/page-text.c
