%C%_libsample_a_SOURCES = \
	%D%/callchain.c %D%/callchain.h \
	%D%/cursor.h \
	%D%/dso.c %D%/dso.h \
	%D%/evsel.c %D%/evsel.h \
	%D%/record.c %D%/record.h \
	%D%/record-source.c %D%/record-source.h \
	%D%/sample-layout.c %D%/sample-layout.h \
	%D%/stack-end.h \
	%D%/stored-names.h \
	%D%/syscall-class.c %D%/syscall-class.h \
	%D%/wait-kind.h \
	%D%/wait-rules.h
