pmud.sampling(5)

# NAME

pmud.sampling - sample stacks, waits, memory accesses and branches for each cgroup

# SYNOPSIS

```
[Match]
Unit=postgresql@*.service

[Memory]
MinLatency=50

[Branches]
Filter=any,u

[Stacks]

[OffCPU]
```

# DESCRIPTION

Each of these sections of a *pmud.profile*(5) has *pmud*(8) sample the cgroups that *[Match]*
selects, and keep the samples for *pmuctl report* and *pmuctl export*. A section needs no keys,
and a profile that samples needs no *[Count]*.

A cgroup's descendants are sampled with it, but for those that *Exclude=* names. Samples from any
other cgroup are never stored. *pmuctl status* shows what each section samples in fact, or why it
cannot run.

# KEYS OF EVERY SECTION

*Frequency=*
	Samples a second on each CPU, from 1 to 1,000,000. The kernel adjusts the period to reach it, and
	*kernel.perf_event_max_sample_rate* caps it. The cgroups that run on a CPU share its samples. The
	default is 100, 49 for *[Stacks]*, and 499 for *[OffCPU]*.

*Period=*
	One sample in this many events, from 1 to 2^40, in place of *Frequency=*.

*CPUs=all*|*housekeeping*
	*housekeeping* leaves out the CPUs in the kernel's *nohz_full=*, and reports say so. The default is
	*all*, which also wins among sections that share an event. While a hardware event has a
	*Frequency=* on any CPU, the kernel restarts the tick on all of them; *Period=* and *cpu-clock* do not.

*Event=*
	Up to 8 events, written as for *Events=*. Braces are allowed, and group nothing. On a hybrid
	processor a generic or sysfs name is sampled on each kind of core, and a raw code on one. With
	this key there is no fallback. Intel's *topdown-\** events cannot be sampled; *slots* can.

# [Memory]

Without *Event=*, pmud takes the first of these that opens:

. Intel's *mem-loads* and *mem-stores*, on every core PMU, at precise level 2, behind
  *mem-loads-aux* where sysfs lists it.
. AMD's *ibs_op*, which counts operations, of which pmud keeps the loads and stores.
. *page-faults*, which have an address, but no level or latency.

On x86, *Event=* takes only events whose samples have a data address: Intel's events of retired loads
and stores (codes 0xcd and 0xd0 to 0xd4), *ibs_op*, and software events.

*MinLatency=*
	Leave out loads that take fewer cycles, from 1 to 65,535. On Intel the default is 30 and the
	least is 3. With IBS there is no default, and the latency is that of a cache miss. An Intel event
	in *Event=* takes its own *ldlat=* instead.

# [Branches]

pmud samples *cycles* with the processor's branch records (LBR), and saves their types where it can.
On Zen 3 it uses BRS, which samples taken branches, cannot filter by type and takes no frequency: a
period of 400,000,000 divided by *Frequency=* stands in. With neither, the section does not run.

*Filter=*
	Types of branch: *any* (the default), *any_call*, *any_ret*, *call*, *cond*, *ind_call*,
	*ind_jmp*, *abort_tx*. Privilege levels: *u*, *k*, *hv*; the default is all that the event has.
	*in_tx* and *no_tx* keep, of those, the branches inside or outside a transaction. Repeating the
	key adds to the list.

	A filter that no branch could pass is refused, and its section does not run: on x86, *hv* as the
	only level, and without TSX, *in_tx* or a lone *abort_tx*. The LBR cannot filter for aborts, nor
	for direct calls on Nehalem, Westmere and Silvermont. There pmud records every type, or every
	call, and says so.

# [Stacks]

pmud samples *cycles*, or *cpu-clock* where that does not open.

*CallGraph=auto*|*dwarf*|*fp*|*lbr*
	How the callers in user space are found. *pmuctl status* and each report say which way is in use.

	*auto*, the default, needs no frame pointers. On x86-64 and arm64 a BPF program walks the stack
	by the unwind tables of the program and its libraries. Without BPF, and for a tracepoint, it is
	as *dwarf*. On other processors it is as *fp*.

	*dwarf* uses the same tables on a copy of the top 16K of the stack. The copy is dropped once it
	is unwound.

	*fp* follows frame pointers. *lbr* takes user-mode stacks from Intel's LBR, which holds at most
	32 calls, and may lose the outer ones at a context switch. Where that does not open, pmud follows
	frame pointers.

# [OffCPU]

Samples the stacks of blocked tasks, weighed by the time until they are woken. Time spent waiting
for a CPU is not in it. The event is *offcpu-time*, and the only key is *Frequency=*, which here is
a limit.

While a CPU stays below it, every sleep of a microsecond or more is a sample. Otherwise the sleeps
that reach a threshold all are, and the shorter ones are picked by chance and scaled up. Each
thread's total is then still right to within the threshold. A stack is walked only once its sleep
has been picked.

The threshold also rises while pmud falls behind, as it may when it has unwind tables to make. The
time of a sample that is lost all the same is kept for its thread, as the kind *lost*.

Each second, and before a report, pmud also sweeps the tasks that are still asleep. So a deadlock
shows, even one that is older than the profile, and a window has only its own part of a sleep. In
the history that holds to within a second. A sweep unwinds the innermost 16 to 20 KiB of a stack,
and pages them in if need be. Beyond *Frequency=*/2 sleeping tasks it picks by chance too.

It needs BPF on x86-64 or arm64, and before Linux 6.16 also kprobes. It hooks every
context switch on the host. If the kernel hides a task's resumption from BPF, the time of that
sleep and the next is *lost* too.

# SHARING

Sections of one kind that come to the same event share one sampler, and every cgroup of theirs is
sampled on the same terms:

[[ *key*
:[ *what holds*
|  Frequency=
:  The highest.
|  Period=
:  The shortest. Any Period= goes before every Frequency=.
|  MinLatency=
:  The lowest. With IBS, none if a section has none.
|  Filter=
:  The union over all [Branches] sections that run, whatever their events.
|  CallGraph=
:  The first of auto, dwarf, fp and lbr that any asks for. lbr is fp while a [Branches] section runs.

A sampler of a hardware event takes one of the PMU's counters on every CPU, and is multiplexed with
pmud's other events where those are too many. *pmuctl check* and *pmuctl status* say so.

Where a cgroup has samples of several events of one kind, a report takes one and names the others.
Its *--event* picks another. The default profile samples stacks on *cpu-clock* at 19 Hz, and a
report prefers what another profile takes more often.

# SETTINGS

These are keys of *[Daemon]* in *pmud.conf*(5).

*History=*
	How long samples are kept in memory, from 1s to 24h, and how far back a report looks unless it is
	told. The default is 15min. On disk they stay for *Retention=*: see *pmud.conf*(5).

*HistoryMemoryMax=*
	The memory for samples and for their processes' mappings, from 256K. The default is 64M. Samples
	that no longer fit as they came are summed, in up to half of it, and all reports and exports but
	*perf* still have them. If the sums do not fit either, the matched cgroup that has most, its
	descendants included, has its rare rows thinned, and its reports say so.

*SymbolMemoryMax=*
	The memory for the symbols and source lines of sampled files, from 256K. The default is 64M.
	Past it, the matched cgroup that needs most loses those that it used least recently, and its
	reports say so.

*UnwindMemoryMax=*
	The memory for unwind tables, in the daemon and in BPF together, from 256K to 256M. The default
	is 64M. Past it, the matched cgroup that needs most loses those that it used least recently, and
	its reports say that stacks are cut.

*CPUBudget=*
	The share of one CPU that pmud may spend on collecting samples, such as 2.5%. The default is 5%.
	After a second above it, the busiest sampler's rate is divided by a power of two. After five
	seconds under a third of it, the rate doubles each second. Samples keep their own periods, so
	sums stay right. Reports, and the kernel's time in taking a sample, are not counted.

# RELOADS, HOLDS AND RESTARTS

What is on disk outlasts reloads, restarts and reboots. Without a store, a reload keeps the samples of
every cgroup that a section of the same kind still covers, and drops the rest. A removed cgroup's stay
for *History=*, and a restart loses them all.

During *pmuctl hold*, samplers of hardware events are closed, and reports state the gap.

# LIMITS

[[ *what*
:[ *limit*
:[ *past it*
|  Samplers
:  16
:  Further sections do not run, and status says so.
|  A ring
:  64K to 4M for each event and CPU, by the rate
:  Samples are lost, and counted.
|  Locked memory
:  LimitMEMLOCK=
:  All rings are halved, down to 16K, or 64K for stacks. Then status names the limit.
|  Frames of a stack
:  1,024 in user space
:  The stack is cut, and reports say so.
|  The unwind table of 16M of a file
:  Half of UnwindMemoryMax=, for its two copies
:  Frame pointers are followed through that code.
|  Copies of stacks that wait for a table
:  16M, and 5 s
:  They are unwound as far as they can be, first those of the cgroup with most.
|  Symbols of one file
:  Half of SymbolMemoryMax=
:  Its source lines go first, and then its names.
|  A Go program's function names, or .gnu_debugdata when decompressed
:  128M
:  The file has only the names in its other tables.
|  Processes that read files
:  64, and 4 for one cgroup
:  Files wait. One that takes 3 s to open has no names until it answers.
|  Descriptors for perf maps
:  About 8,192, or 1/16 of LimitNOFILE=, and half for one matched cgroup
:  A map that goes with its container is missed.
|  Mappings of a process
:  8,192
:  Old ones are forgotten, anonymous data first.
|  Thread names of a process
:  1,024
:  Others take the process's name.
|  Processes with no samples
:  4M, apart from HistoryMemoryMax=
:  They are read from /proc when they get one.
|  Reports and exports
:  4 at once, and 32 waiting
:  LimitExceeded. A client that reads nothing for 30 s gives way.

The kernel cuts a cgroup's path a few bytes short of 4,096, so ask for the samples
of a longer one by an ancestor's name.

Nothing is sampled where the perf_event controller is on cgroup v1.

# SEE ALSO

*pmud*(8), *pmud.profile*(5), *pmud.conf*(5), *pmuctl*(1)
