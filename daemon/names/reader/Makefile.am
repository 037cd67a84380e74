%C%_libreader_a_SOURCES = \
	%D%/engine-files.c %D%/engine-files.h \
	%D%/engine-json.c %D%/engine-json.h \
	%D%/kubelet-logs.c %D%/kubelet-logs.h \
	%D%/name-reader.c %D%/name-reader.h \
	%D%/wanted-names.c %D%/wanted-names.h
