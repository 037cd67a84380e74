%C%_libformat_a_SOURCES = \
	%D%/register-text.c %D%/register-text.h
