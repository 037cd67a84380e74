%C%_libsample_a_SOURCES = \
	%D%/cursor.h \
	%D%/event-traits.c %D%/event-traits.h \
	%D%/frames.c %D%/frames.h \
	%D%/record.c %D%/record.h \
	%D%/record-size.c %D%/record-size.h \
	%D%/source.c %D%/source.h
