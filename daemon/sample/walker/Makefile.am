%C%_libwalker_a_SOURCES = \
	%D%/layout.h \
	%D%/offcpu-hook.c %D%/offcpu-hook.h \
	%D%/offcpu-layout.h \
	%D%/walker.c %D%/walker.h

walker_headers = \
	%D%/code.bpf.h \
	%D%/kernel-types.bpf.h \
	%D%/maps.bpf.h \
	%D%/registers.bpf.h \
	%D%/rules.bpf.h \
	%D%/walk.bpf.h

%D%/walker.bpf.o: %D%/walker.bpf.c $(walker_headers) %D%/layout.h lib/sample/stack-end.h \
		lib/sample/wait-rules.h lib/unwind/regs.h lib/unwind/step.h lib/unwind/table-format.h
	$(BPF_BUILD) -DHOST_$(host_cpu)

%D%/offcpu.bpf.o: %D%/offcpu.bpf.c %D%/pace.bpf.h %D%/sleeps.bpf.h %D%/stolen.bpf.h \
		%D%/offcpu-layout.h %D%/walker.bpf.o
	$(BPF_BUILD) -DHOST_$(host_cpu)

%D%/offcpu-object.c: daemon/count/bpf/embed.sh %D%/offcpu.bpf.o
	$(AM_V_GEN)$(SHELL) $^ offcpu_object >$@.tmp && mv $@.tmp $@

nodist_%C%_libwalker_a_SOURCES = %D%/offcpu-object.c %D%/walker-object.c
%D%/walker-object.c: daemon/count/bpf/embed.sh %D%/walker.bpf.o
	$(AM_V_GEN)$(SHELL) $^ walker_object >$@.tmp && mv $@.tmp $@

EXTRA_DIST += %D%/offcpu.bpf.c %D%/pace.bpf.h %D%/sleeps.bpf.h %D%/stolen.bpf.h \
	%D%/walker.bpf.c $(walker_headers)
CLEANFILES += %D%/offcpu.bpf.o %D%/offcpu-object.c %D%/walker.bpf.o %D%/walker-object.c
