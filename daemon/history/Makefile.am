%C%_libhistory_a_SOURCES = \
	%D%/counter-difference.c %D%/counter-difference.h \
	%D%/counter-handover.c %D%/counter-handover.h \
	%D%/counter-recorder.c %D%/counter-recorder.h \
	%D%/described-cgroups.c %D%/described-cgroups.h \
	%D%/recorder.c %D%/recorder.h \
	%D%/removed-cgroups.c %D%/removed-cgroups.h \
	%D%/sample-recorder.c %D%/sample-recorder.h \
	%D%/store-directory.c %D%/store-directory.h \
	%D%/store-reader.c %D%/store-reader.h \
	%D%/store-status.c %D%/store-status.h \
	%D%/sum-worker.c %D%/sum-worker.h \
	%D%/summed-blocks.c %D%/summed-blocks.h \
	%D%/summed-budget.c %D%/summed-budget.h \
	%D%/symbol-leases.c %D%/symbol-leases.h \
	%D%/write-queue.c %D%/write-queue.h \
	%D%/writer.c %D%/writer.h \
	%D%/writer-protocol.h
