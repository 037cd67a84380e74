%C%_libwalker_a_SOURCES = \
	%D%/layout.h \
	%D%/walker.c %D%/walker.h

walker_headers = \
	%D%/code.bpf.h \
	%D%/kernel-types.bpf.h \
	%D%/maps.bpf.h \
	%D%/registers.bpf.h \
	%D%/rules.bpf.h \
	%D%/walk.bpf.h

%D%/walker.bpf.o: %D%/walker.bpf.c $(walker_headers) %D%/layout.h lib/sample/stack-end.h \
		lib/unwind/regs.h lib/unwind/step.h lib/unwind/table-format.h
	$(BPF_BUILD) -DHOST_$(host_cpu)

nodist_%C%_libwalker_a_SOURCES = %D%/walker-object.c
%D%/walker-object.c: daemon/count/bpf/embed.sh %D%/walker.bpf.o
	$(AM_V_GEN)$(SHELL) $^ walker_object >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/walker.bpf.c $(walker_headers)
CLEANFILES += %D%/walker.bpf.o %D%/walker-object.c
