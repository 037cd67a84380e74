%C%_libtop_a_SOURCES = \
	%D%/advice.c %D%/advice.h \
	%D%/batch.c %D%/batch.h \
	%D%/detail-page.c %D%/detail-page.h \
	%D%/detail-view.c %D%/detail-view.h \
	%D%/draw.c %D%/draw.h \
	%D%/grid.c %D%/grid.h \
	%D%/keys.h \
	%D%/list-view.c %D%/list-view.h \
	%D%/model.c %D%/model.h \
	%D%/pager.c %D%/pager.h \
	%D%/playback.c %D%/playback.h \
	%D%/rate-format.c %D%/rate-format.h \
	%D%/rate-table.c %D%/rate-table.h \
	%D%/report-fetcher.c %D%/report-fetcher.h \
	%D%/row-list.c %D%/row-list.h \
	%D%/screen.c %D%/screen.h \
	%D%/terminal.c %D%/terminal.h \
	%D%/watch-stream.c %D%/watch-stream.h \
	%D%/why-fetcher.c %D%/why-fetcher.h
