%C%_libserve_a_SOURCES = \
	%D%/async-call.c %D%/async-call.h \
	%D%/authorizer.c %D%/authorizer.h \
	%D%/cgroup-names.c %D%/cgroup-names.h \
	%D%/counter-metrics.c %D%/counter-metrics.h \
	%D%/exporter.c %D%/exporter.h \
	%D%/exposition.c %D%/exposition.h \
	%D%/health-metrics.c %D%/health-metrics.h \
	%D%/http.c %D%/http.h \
	%D%/label-sets.c %D%/label-sets.h \
	%D%/listeners.c %D%/listeners.h \
	%D%/pprof-request.c %D%/pprof-request.h \
	%D%/privileges.c %D%/privileges.h \
	%D%/response-body.c %D%/response-body.h \
	%D%/sample-metrics.c %D%/sample-metrics.h \
	%D%/scrape.c %D%/scrape.h \
	%D%/socket-owner.c %D%/socket-owner.h
