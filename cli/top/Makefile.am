%C%_libtop_a_SOURCES = \
	%D%/browser.c %D%/browser.h \
	%D%/detail.c %D%/detail.h \
	%D%/feed.c %D%/feed.h \
	%D%/figure.c %D%/figure.h \
	%D%/grid.c %D%/grid.h \
	%D%/interval.c %D%/interval.h \
	%D%/keys.h \
	%D%/listing.c %D%/listing.h \
	%D%/model.c %D%/model.h \
	%D%/pager.c %D%/pager.h \
	%D%/pages.c %D%/pages.h \
	%D%/paint.c %D%/paint.h \
	%D%/plain.c %D%/plain.h \
	%D%/request.c %D%/request.h \
	%D%/samples.c %D%/samples.h \
	%D%/session.c %D%/session.h \
	%D%/sheet.c %D%/sheet.h \
	%D%/terminal.c %D%/terminal.h
