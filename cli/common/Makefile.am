%C%_libcommon_a_SOURCES = \
	%D%/cgroup-label.c %D%/cgroup-label.h \
	%D%/cgroup-path.h \
	%D%/debuginfod.c %D%/debuginfod.h \
	%D%/empty-result.c %D%/empty-result.h \
	%D%/event-table.c %D%/event-table.h \
	%D%/invocation.c %D%/invocation.h \
	%D%/live-profile.c %D%/live-profile.h \
	%D%/local-count.c %D%/local-count.h \
	%D%/member.h \
	%D%/number.c %D%/number.h \
	%D%/output.c %D%/output.h \
	%D%/reading-csv.c %D%/reading-csv.h \
	%D%/reading-table.c %D%/reading-table.h \
	%D%/reason.c %D%/reason.h \
	%D%/registers.c %D%/registers.h \
	%D%/run-spread.c %D%/run-spread.h \
	%D%/table.c %D%/table.h \
	%D%/target-host.c %D%/target-host.h \
	%D%/time-window.c %D%/time-window.h \
	%D%/timed-sampling.c %D%/timed-sampling.h \
	%D%/verb.h \
	%D%/wait-loop.c %D%/wait-loop.h
