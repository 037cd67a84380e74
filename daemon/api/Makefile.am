%C%_libapi_a_SOURCES = \
	%D%/access.c %D%/access.h \
	%D%/api.c %D%/api.h \
	%D%/compact-read.c %D%/compact-read.h \
	%D%/compact-reply.c %D%/compact-reply.h \
	%D%/deferred-call.c %D%/deferred-call.h \
	%D%/history-access.c %D%/history-access.h \
	%D%/history-worker.c %D%/history-worker.h \
	%D%/interfaces.h \
	%D%/io.pmud.counters.c \
	%D%/io.pmud.events.c \
	%D%/io.pmud.exports.c \
	%D%/io.pmud.hardware.c \
	%D%/io.pmud.history.c \
	%D%/io.pmud.profiles.c \
	%D%/io.pmud.reports.c \
	%D%/io.pmud.status.c \
	%D%/io.systemd.service.c \
	%D%/org.varlink.service.c \
	%D%/packed-values.c %D%/packed-values.h \
	%D%/profile-status.c %D%/profile-status.h \
	%D%/read-query.c %D%/read-query.h \
	%D%/reading-backlog.c %D%/reading-backlog.h \
	%D%/reading-json.c %D%/reading-json.h \
	%D%/readings-reply.c %D%/readings-reply.h \
	%D%/sample-query-worker.c %D%/sample-query-worker.h \
	%D%/sample-totals-reply.c %D%/sample-totals-reply.h \
	%D%/sample-worker.c %D%/sample-worker.h \
	%D%/sampled-cgroups-reply.c %D%/sampled-cgroups-reply.h \
	%D%/settled-reply.c %D%/settled-reply.h \
	%D%/shared-read.c %D%/shared-read.h \
	%D%/watch-call.c %D%/watch-call.h \
	%D%/worker-calls.c %D%/worker-calls.h

varlinkdir = $(pkgdatadir)/varlink
dist_varlink_DATA = \
	%D%/io.pmud.counters.varlink \
	%D%/io.pmud.events.varlink \
	%D%/io.pmud.exports.varlink \
	%D%/io.pmud.hardware.varlink \
	%D%/io.pmud.history.varlink \
	%D%/io.pmud.profiles.varlink \
	%D%/io.pmud.reports.varlink \
	%D%/io.pmud.status.varlink \
	%D%/io.systemd.service.varlink \
	%D%/org.varlink.service.varlink

nodist_%C%_libapi_a_SOURCES = %D%/descriptions.c
%D%/descriptions.c: %D%/embed.sh $(dist_varlink_DATA)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $^ >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/embed.sh
CLEANFILES += %D%/descriptions.c
