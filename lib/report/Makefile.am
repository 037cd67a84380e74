%C%_libreport_a_SOURCES = \
	%D%/analysis.c %D%/analysis.h \
	%D%/branch-hist.c %D%/branch-hist.h \
	%D%/branches-analysis.c \
	%D%/c2c.c %D%/c2c.h \
	%D%/call-tree.c %D%/call-tree.h \
	%D%/evsel-filter.c %D%/evsel-filter.h \
	%D%/hist.h \
	%D%/latency-histogram.c %D%/latency-histogram.h \
	%D%/memory-analysis.c \
	%D%/memory-tables.c %D%/memory-tables.h \
	%D%/offcpu-analysis.c \
	%D%/owner-hist.c %D%/owner-hist.h \
	%D%/owners.c %D%/owners.h \
	%D%/ranking.c %D%/ranking.h \
	%D%/report.c %D%/report.h \
	%D%/sample-warnings.c %D%/sample-warnings.h \
	%D%/stacks-analysis.c %D%/stacks-analysis.h \
	%D%/symbol-tree.c %D%/symbol-tree.h \
	%D%/unwinding.c %D%/unwinding.h
