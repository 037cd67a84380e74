%C%_libhistory_a_SOURCES = \
	%D%/counter-difference.c %D%/counter-difference.h \
	%D%/counter-handover.c %D%/counter-handover.h \
	%D%/counter-recorder.c %D%/counter-recorder.h \
	%D%/described-cgroups.c %D%/described-cgroups.h \
	%D%/recorder.c %D%/recorder.h \
	%D%/store-directory.c %D%/store-directory.h \
	%D%/store-reader.c %D%/store-reader.h \
	%D%/store-status.c %D%/store-status.h \
	%D%/write-queue.c %D%/write-queue.h \
	%D%/writer.c %D%/writer.h \
	%D%/writer-protocol.h
