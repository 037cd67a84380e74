%C%_libreport_a_SOURCES = \
	%D%/analysis.c %D%/analysis.h \
	%D%/branches.c \
	%D%/call-tree.c %D%/call-tree.h \
	%D%/choice.c %D%/choice.h \
	%D%/contention.c %D%/contention.h \
	%D%/latency.c %D%/latency.h \
	%D%/memory.c \
	%D%/memory-tables.c %D%/memory-tables.h \
	%D%/ranking.c %D%/ranking.h \
	%D%/report.c %D%/report.h \
	%D%/stacks.c \
	%D%/warnings.c %D%/warnings.h
