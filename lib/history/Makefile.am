%C%_libhistory_a_SOURCES = \
	%D%/batch.c %D%/batch.h \
	%D%/block-fields.h \
	%D%/blocks.c %D%/blocks.h \
	%D%/bytes-table.c %D%/bytes-table.h \
	%D%/cgroups.c %D%/cgroups.h \
	%D%/columns.c %D%/columns.h \
	%D%/counter-builder.c %D%/counter-builder.h \
	%D%/counter-chunk.c %D%/counter-chunk.h \
	%D%/counter-layout.c %D%/counter-layout.h \
	%D%/counter-merge.c %D%/counter-merge.h \
	%D%/counter-query.c %D%/counter-query.h \
	%D%/counter-sum.c %D%/counter-sum.h \
	%D%/counter-walk.c %D%/counter-walk.h \
	%D%/history-db.c %D%/history-db.h \
	%D%/history-export.c %D%/history-export.h \
	%D%/kinds.c %D%/kinds.h \
	%D%/sample-aggregator.c %D%/sample-aggregator.h \
	%D%/sample-block.c %D%/sample-block.h \
	%D%/sample-coarsening.c \
	%D%/sample-decoder.c \
	%D%/sample-encoder.c \
	%D%/sample-format.h \
	%D%/sample-names.c %D%/sample-names.h \
	%D%/sample-notes.c \
	%D%/sample-resolver.c %D%/sample-resolver.h \
	%D%/sample-selection.c %D%/sample-selection.h \
	%D%/sample-source.c %D%/sample-source.h \
	%D%/sample-thinning.c %D%/sample-thinning.h \
	%D%/sample-upkeep.c %D%/sample-upkeep.h \
	%D%/timeline.c %D%/timeline.h \
	%D%/upkeep.c %D%/upkeep.h
