%C%_libsample_a_SOURCES = \
	%D%/callchain.c %D%/callchain.h \
	%D%/cursor.h \
	%D%/evsel.c %D%/evsel.h \
	%D%/record.c %D%/record.h \
	%D%/record-size.c %D%/record-size.h \
	%D%/record-source.c %D%/record-source.h
