%C%_libhistory_a_SOURCES = \
	%D%/chart.c %D%/chart.h \
	%D%/chart-page.c %D%/chart-page.h \
	%D%/history-client.c %D%/history-client.h \
	%D%/series-set.c %D%/series-set.h
