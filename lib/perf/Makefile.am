%C%_libperf_a_SOURCES = \
	%D%/branch-filter.c %D%/branch-filter.h \
	%D%/core-pmus.c %D%/core-pmus.h \
	%D%/counter.c %D%/counter.h \
	%D%/diagnose.c %D%/diagnose.h \
	%D%/event-selection.c %D%/event-selection.h \
	%D%/period-scale.c %D%/period-scale.h \
	%D%/probe.c %D%/probe.h \
	%D%/ring.c %D%/ring.h \
	%D%/sample-kind.c %D%/sample-kind.h \
	%D%/sampling-branches.c \
	%D%/sampling-event.c %D%/sampling-event.h \
	%D%/sampling-memory.c \
	%D%/sampling-offcpu.c \
	%D%/sampling-ops.h \
	%D%/sampling-request.c %D%/sampling-request.h \
	%D%/sampling-stacks.c \
	%D%/scaler.c %D%/scaler.h
