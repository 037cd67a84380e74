%C%_libformat_a_SOURCES = \
	%D%/event-json.c %D%/event-json.h \
	%D%/register-text.c %D%/register-text.h
