%C%_libdiff_a_SOURCES = \
	%D%/counter-diff.c %D%/counter-diff.h \
	%D%/diff-printer.c %D%/diff-printer.h \
	%D%/diff-sides.c %D%/diff-sides.h \
	%D%/report-diff.c %D%/report-diff.h \
	%D%/report-tables.c %D%/report-tables.h \
	%D%/significance.c %D%/significance.h \
	%D%/stable-name.c %D%/stable-name.h \
	%D%/tally.c %D%/tally.h
