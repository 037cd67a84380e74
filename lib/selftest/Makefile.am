%C%_libselftest_a_SOURCES = \
	%D%/selftest.c %D%/selftest.h \
	%D%/selftest-samples.c \
	%D%/workloads.c %D%/workloads.h
