%C%_libhistory_a_SOURCES = \
	%D%/blocks.h \
	%D%/cgroups.h \
	%D%/counter-query.h \
	%D%/history-db.h \
	%D%/kinds.h \
	%D%/timeline.c %D%/timeline.h \
	%D%/varint.h
