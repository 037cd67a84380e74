pmud.events(7)

# NAME

pmud.events - how to write an event for pmud

# DESCRIPTION

*Events=* in *pmud.profile*(5) and *pmuctl encode* take what *perf -e* takes, and
the names in Intel's tables and in libpfm4. Case does not matter, except in
modifiers and tracepoints. *pmuctl list* _PATTERN_ searches every source, and
*pmuctl encode* says which one a name came from.

```
cycles:u
MEM_LOAD_RETIRED.L3_MISS:u
UOPS_EXECUTED:THREAD:c=1:i=1
cpu/event=0xb7,umask=1,offcore_rsp=0x10001,name=reads/
{slots,topdown-retiring}
sched:sched_switch
```

# NAMES

A name is looked for in this order. An unknown one gets up to three of the
nearest.

. Software events, such as *cpu-clock*, *page-faults* and *context-switches*,
  and those under WAITING.
. On each core PMU: generic names (*cycles*, *LLC-load-misses*); aliases in
  sysfs, with their scale and unit; Intel's tables; pmud's built-in names, which
  are the events of the presets; libpfm4; Intel's names spelt
  _EVENT_:_UMASK_; and Intel's architectural events under libpfm4's names, such
  as *LLC_MISSES*. Between a PMU's slashes its aliases come first.
. On the other PMUs: aliases in sysfs; the vendor's tables; libpfm4.
. Tracepoints, as _SYSTEM_:_NAME_, from _/sys/kernel/tracing_. A glob stands for
  each one that it matches.

libpfm4's form is *[MODEL::]EVENT[:UMASK]...*. Without a model it is this
processor's. Another processor's model gets a warning unless *CPU=* names it.
libpfm4 has only the models of the architecture that it was built for, and 4.13
ends at Sapphire Rapids and Zen 4. Where its code for an event is another event's,
pmud gives Intel's, however the name is spelt. Such a unit mask cannot be joined
with others.

Such a name comes to at most 48 unit masks and modifiers, where one that stands for
several counts as those. *mg=0* and *mh=0* leave out guests and the host. *cpu=* is
refused.

An event's name in readings and metrics is its text, or its *name=* term:
*cycles/name=user-cycles/u*. An event that is listed twice under one name is
counted once. So *{cycles}:u* is named *cycles*, unless another *cycles* is listed:
then it is *cycles:u*. A preset that needs the unrestricted event beside it adds
*cycles:ukh*.

# WAITING

These are pmud's own, are in nanoseconds, and need no PMU. They are counted for
cgroups, not for a command alone. They cannot be sampled, or narrowed to a mode.

*run-delay*
	Time for which tasks were ready to run but had no CPU, summed over them, as in
	_/proc/PID/schedstat_. It includes throttled time. It needs the *shared* back end.

*throttled-time*
	Time for which a CPU quota was used up, summed over CPUs. It needs the _cpu_
	controller on cgroup v2.

*cpu-stall*, *memory-stall*, *io-stall*
	Time in which at least one task was stalled on that resource, as in the cgroup's
	pressure files. They need a kernel that has PSI turned on.

Only *run-delay* has a value for each CPU.

# CODES

*rNNN*
	A raw config in hexadecimal. The kernel ignores the USR and OS bits there,
	and pmud warns if they are set.

*PMU/TERM[=VALUE],.../*
	Terms from the PMU's _format_ directory, *config=*, *config1=*, *config2=*, or
	one name, which the other terms override. On x86, *cpu/.../* also encodes on
	a host without a PMU, with *offcore_rsp*, *ldlat* and *frontend*. An *ibs_op*
	that lacks *ldlat* takes it with a warning: under *[Memory]*, pmud then drops the
	faster loads itself, as for *MinLatency=*.

_TYPE_:_CONFIG_
	The numbers of *perf_event_attr*.

*perfevtsel/VALUE/*
	A whole x86 event select register, in hexadecimal. USR and OS, and AMD's
	guest and host bits, become exclude flags. INT and EN are the kernel's. Each
	other bit that the kernel would drop gets a warning. A value with neither USR
	nor OS would count nothing, and is refused.

*mem:*_ADDRESS_[/_LENGTH_][:_ACCESS_]
	A hardware breakpoint. _ACCESS_ is of *r*, *w* and *x*. One on a kernel address
	needs *CAP_SYS_ADMIN*, which pmud gives up wherever it can.

# GROUPS

Events in braces, as in *{cycles,instructions}*, are on the hardware at the same
times, so their ratios hold even when they are multiplexed. A member that cannot
be opened, or does not fit, is *unsupported*, and the others count. Modifiers
after the brace apply to all. Software events are moved to the end of their group,
and readings list them there.

# MODIFIERS

They follow a colon, or the closing slash.

*u*, *k*, *h*
	Only in user mode, the kernel, the hypervisor. Intel's *USER* and *SUP* are
	the first two.

*G*, *H*
	Only in guests, only on the host. By default both are counted, also for
	libpfm4 names, but see *VIRTUAL MACHINES*.

*I*
	Not while idle.

*D*, *e*
	Pin the group to the PMU, or give it the PMU alone. Either can starve other
	events, so pmud never does so by itself.

*W*
	Split the group if it does not fit.

*p*, *pp*, *ppp*, *P*
	Precision. It is encoded, and has no effect on a count.

*c=*_N_ or *c*_N_, *i*, *e1*, *t*, *eq1*, _TERM_*=*_VALUE_
	After a vendor's name: the threshold, its inversion, edges, both threads,
	equality, or any term of the PMU. Beside a threshold, *e* is *e1*.

On software events and tracepoints the kernel does not act on *G*, *H*, *h* or
*I*, and on *cpu-clock* and *task-clock* not on *u* or *k* either. These get a
warning, and the count of a clock that has *u*, *k* or *H* of its own, as in
*cpu-clock:u*, is *implausible*. *G* without *H* is refused there, as is *h* alone on a clock, because
the count would be the host's.

perf's *S* and *b*, and the terms *period=* and *freq=*, are accepted with a
warning, and have no effect. *duration_time* is no event: use it in a metric.

# COUNTERS

Some events can use only some counters. pmud takes that from the event's code, by
the constraints in Linux 6.12's drivers for Intel and for Zen, and else from
Intel's tables. *pmuctl encode --json* gives them as *generalCounters* and
*fixedCounters*.

PERFEVTSEL is what the driver writes when the event is on a general counter. An
event that only a fixed counter can count, such as *slots*, *topdown-retiring* or
*CPU_CLK_UNHALTED.REF_TSC*, has none.

# VIRTUAL MACHINES

With *enable_mediated_pmu*, a parameter of *kvm_intel* and *kvm_amd* since Linux
7.0, KVM hands the core PMU to its guests. It then starts no virtual machine while
any event of that PMU counts guests.

On such a host pmud gives those events *H*, and *pmuctl check*, *status* and the
journal say so. A virtual machine's cgroup then has the cycles and instructions
that it spent in the host alone. Software events, such as *cpu-clock*, and those of
other PMUs are as on any host. An event that is written with *G* keeps it, with a
warning.

pmud reads the parameter from the loaded module, or before that from the kernel's
command line and _modprobe.d_. When the module is loaded with another value, pmud
opens the events of its profile files anew, and their totals go on. A *pmuctl
stat* that is under way keeps its events.

# INTEL'S TABLES

pmud reads Intel's perfmon repository as it is published. Install it, and
reload:

```
git clone --depth 1 https://github.com/intel/perfmon \
    /usr/local/share/pmud/perfmon
systemctl reload pmud
pmuctl status
```

Only _mapfile.csv_ and the directory of the host's model are needed. pmud looks in
*--tables*, then *Tables=* of *pmud.conf*(5), then
_/usr/local/share/pmud/perfmon_ and _/usr/share/pmud/perfmon_. A table that is
missing or damaged gets a message, and hides no name of another source.

A fixed counter's event gets the code by which Linux knows it, so
*INST_RETIRED.ANY* is 0xc0. Of a pair of codes and MSRs the first is used, and
the kernel moves to the other when it must. An event that needs *UMaskExt* or
*Equal* is refused where the kernel lacks the field, since it would count
something else. A model without a stepping is stepping 0.

# AMD'S NAMES

libpfm4 has AMD's events under long names, such as *RETIRED_INSTRUCTIONS*. For
perf's, such as *ls_int_taken*, copy the _amdzen_ directories from
_tools/perf/pmu-events/arch/x86_ in Linux's source into the directory of the tables.
pmud reads the events of the cores, and those of *amd_l3*, *amd_df* and *amd_umc*.
The directories go from _amdzen1_ to _amdzen6_.

# HYBRID PROCESSORS

An event is opened on each core PMU, on that PMU's CPUs, and summed. It is
*partial* if a type of core lacks it. *cpu_core/.../* asks for one type, and is
*counted*.

A raw code means another event on the other type, so it goes to *cpu_core* alone,
with a warning. To sum two codes, give them one name:

```
Events=cpu_core/event=0xd1,umask=0x20,name=misses/
Events=cpu_atom/event=0xd1,umask=0x80,name=misses/
```

# UNCORE PMUS

A PMU that counts for a whole socket, such as a memory controller or RAPL, cannot
count a cgroup. Its events belong in the *[Uncore]* section. *uncore_imc*, *imc*
and *uncore_imc\_\** each stand for every instance. A gauge, which sysfs marks
with _.snapshot_, is refused.

A name of the tables goes to the PMU that Linux has for its unit: *MCHBM* to
*uncore_hbm*, *MDF* to *uncore_mdf* or *uncore_mdf_sbo*, a free-running counter to
*uncore_iio_free_running* or *uncore_imc_free_running*. Linux 6.12 has none for
*M2HBM* and *CHACMS*, nor for *UBOX* on Sapphire and Emerald Rapids or *IRP* on
Sandy Bridge.

# ANOTHER HOST

With *--cpu* and no *--sysfs*, *pmuctl* reads nothing from this machine's sysfs but
tracepoints. It takes the PMUs that Linux 6.12 gives that model, uncore PMUs
included, with their terms and usual aliases. One PMU, such as *uncore_imc*, stands
for all its instances, and has no type, since Linux numbers it at boot. With
*--sysfs* the PMUs are those of the tree.

# LIMITS

An event has at most 1024 bytes and 32 terms, and a table 32 MiB. A profile has at
most 256 events, and may list 1024 if the others repeat them.

# SEE ALSO

*pmud.profile*(5), *pmud.metrics*(7), *pmuctl*(1), *perf-list*(1)
