%C%_libwhy_a_SOURCES = \
	%D%/answer.c %D%/answer.h \
	%D%/evidence.c %D%/evidence.h \
	%D%/figures.c %D%/figures.h \
	%D%/findings.c %D%/findings.h \
	%D%/functions.c %D%/functions.h \
	%D%/past.c %D%/past.h \
	%D%/subject.c %D%/subject.h \
	%D%/suspects.c %D%/suspects.h \
	%D%/wait-work.c %D%/wait-work.h \
	%D%/wording.c %D%/wording.h
