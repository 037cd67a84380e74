%C%_libexport_a_SOURCES = \
	%D%/autofdo.c \
	%D%/base64.c %D%/base64.h \
	%D%/bolt.c \
	%D%/branch-profile.c %D%/branch-profile.h \
	%D%/export.c %D%/export.h \
	%D%/export-input.c %D%/export-input.h \
	%D%/export-output.c %D%/export-output.h \
	%D%/flame-graph.c %D%/flame-graph.h \
	%D%/folded.c \
	%D%/gzip.c %D%/gzip.h \
	%D%/html.c \
	%D%/html-flame-graph.c %D%/html-flame-graph.h \
	%D%/html-page.c %D%/html-page.h \
	%D%/html-timeline.c %D%/html-timeline.h \
	%D%/page-text.h \
	%D%/perf.c \
	%D%/perf-dsos.c %D%/perf-dsos.h \
	%D%/perf-encode.c %D%/perf-encode.h \
	%D%/perf-features.c %D%/perf-features.h \
	%D%/perf-host.c %D%/perf-host.h \
	%D%/pprof.c \
	%D%/pprof-encoder.c %D%/pprof-encoder.h \
	%D%/pprof-limits.c %D%/pprof-limits.h \
	%D%/pprof-locations.c %D%/pprof-locations.h \
	%D%/pprof-rows.c %D%/pprof-rows.h \
	%D%/protobuf.h \
	%D%/stack-profile.c %D%/stack-profile.h

# In the order that embed.sh takes them. The scripts run as one.
page_sources = \
	%D%/page/embed.sh \
	%D%/page/page.html \
	%D%/page/page.css \
	%D%/page/parts.js \
	%D%/page/frames.js \
	%D%/page/comparison.js \
	%D%/page/flame.js \
	%D%/page/timeline.js \
	%D%/page/stacks.js \
	%D%/page/memory.js \
	%D%/page/branches.js \
	%D%/page/main.js

nodist_%C%_libexport_a_SOURCES = %D%/page-text.c
%D%/page-text.c: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(page_sources) %D%/page/.eslintrc.json %D%/page/jsconfig.json %D%/page/types.js
CLEANFILES += %D%/page-text.c
