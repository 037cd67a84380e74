%C%_libhistory_a_SOURCES = \
	%D%/batch.c %D%/batch.h \
	%D%/blocks.c %D%/blocks.h \
	%D%/cgroups.c %D%/cgroups.h \
	%D%/counter-query.h \
	%D%/history-db.c %D%/history-db.h \
	%D%/kinds.c %D%/kinds.h \
	%D%/timeline.c %D%/timeline.h \
	%D%/varint.h
