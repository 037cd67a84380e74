%C%_libmetric_a_SOURCES = \
	%D%/compiler.c %D%/compiler.h \
	%D%/constants.c %D%/constants.h \
	%D%/expression.c %D%/expression.h \
	%D%/intel.c %D%/intel.h \
	%D%/intel-formula.c %D%/intel-formula.h \
	%D%/metric.c %D%/metric.h \
	%D%/operands.c %D%/operands.h \
	%D%/parser.c %D%/parser.h \
	%D%/preset.c %D%/preset.h \
	%D%/topdown-tree.c %D%/topdown-tree.h
