%C%_libverbs_a_SOURCES = \
	%D%/check.c \
	%D%/compose.c \
	%D%/decode.c \
	%D%/diff.c \
	%D%/dump.c \
	%D%/encode.c \
	%D%/export.c \
	%D%/history.c \
	%D%/hold.c \
	%D%/import.c \
	%D%/list.c \
	%D%/log-level.c \
	%D%/read.c \
	%D%/reload.c \
	%D%/report.c \
	%D%/ri.c \
	%D%/selftest.c \
	%D%/serve.c \
	%D%/stat.c \
	%D%/status.c \
	%D%/top.c \
	%D%/topdown.c \
	%D%/verbs.h \
	%D%/watch.c \
	%D%/why.c
