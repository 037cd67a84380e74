%C%_libserve_a_SOURCES = \
	%D%/async-call.c %D%/async-call.h \
	%D%/authorize.c %D%/authorize.h \
	%D%/body.c %D%/body.h \
	%D%/cgroup-names.c %D%/cgroup-names.h \
	%D%/compressor.c %D%/compressor.h \
	%D%/counter-metrics.c %D%/counter-metrics.h \
	%D%/counters.c %D%/counters.h \
	%D%/exporter.h \
	%D%/exposition.c %D%/exposition.h \
	%D%/health-metrics.c %D%/health-metrics.h \
	%D%/http.c %D%/http.h \
	%D%/identity.c %D%/identity.h \
	%D%/labels.c %D%/labels.h \
	%D%/listeners.c %D%/listeners.h \
	%D%/pprof-pull.c \
	%D%/sample-metrics.c %D%/sample-metrics.h \
	%D%/scrape.c \
	%D%/socket-owner.c %D%/socket-owner.h
