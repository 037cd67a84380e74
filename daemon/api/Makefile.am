%C%_libapi_a_SOURCES = \
	%D%/access.c %D%/access.h \
	%D%/answer.c %D%/answer.h \
	%D%/deferred-call.c %D%/deferred-call.h \
	%D%/holds.c %D%/holds.h \
	%D%/interfaces.h \
	%D%/io.pmud.counters.c \
	%D%/io.pmud.events.c \
	%D%/io.pmud.exports.c \
	%D%/io.pmud.hardware.c \
	%D%/io.pmud.profiles.c \
	%D%/io.pmud.reports.c \
	%D%/io.pmud.status.c \
	%D%/io.systemd.service.c \
	%D%/live-profiles.c %D%/live-profiles.h \
	%D%/org.varlink.service.c \
	%D%/query.c %D%/query.h \
	%D%/reading-json.c %D%/reading-json.h \
	%D%/recent-answer.c %D%/recent-answer.h \
	%D%/sample-query.c %D%/sample-query.h \
	%D%/sample-totals-answer.c %D%/sample-totals-answer.h \
	%D%/status-profile.c %D%/status-profile.h \
	%D%/watch.c %D%/watch.h

varlinkdir = $(pkgdatadir)/varlink
dist_varlink_DATA = \
	%D%/io.pmud.counters.varlink \
	%D%/io.pmud.events.varlink \
	%D%/io.pmud.exports.varlink \
	%D%/io.pmud.hardware.varlink \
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
