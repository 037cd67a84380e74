pmud.metrics(7)

# NAME

pmud.metrics - presets, expressions and Intel's named metrics

# SYNOPSIS

```
[Count]
Preset=basic topdown
Metric=cpi l2_mpi
Metric=faults_per_second = page-faults / duration_time
```

# DESCRIPTION

A metric is worked out from the events of one reading: from totals in *pmuctl
read*, and from differences in *pmuctl watch*. Its events are put in one group
where they fit, so that a ratio holds while they are multiplexed.

A metric is null if a divisor is zero, or if any event in it is neither *counted*
nor *estimated*, even one in the branch of an *if* that is not taken. A test of
constants alone, though, is evaluated at loading, and the other branch dropped. If its
events began at different times, as after a reload that added one, or one has
missed time, as in a hold, it covers the time since all of them were whole.
*sinceNs* says when that was.

# PRESETS

A preset chooses the events for this processor. *pmuctl check* shows them, and
the formulas.

[[ *Preset*
:< *Gives*
|  basic
:  cpu-clock, context-switches, page-faults; ipc
|  cache
:  l1d_mpki, l2_mpki, llc_mpki: misses per 1,000 instructions
|  branch
:  branch_miss_ratio, from 0 to 1; branch_mpki
|  tlb
:  dtlb_mpki, itlb_mpki: page walks per 1,000 instructions
|  wait
:  cpu-clock, run-delay, throttled-time, cpu-stall, memory-stall, io-stall;
   wait_ratio: the share of its runnable time without a CPU
|  topdown
:  frontend_bound, bad_speculation, backend_bound, retiring: shares of the
   pipeline's slots, from 0 to 1
|  topdown-l2
:  Those four, and the halves of each: fetch_latency, fetch_bandwidth;
   branch_mispredicts, machine_clears; memory_bound, core_bound; light_operations,
   heavy_operations
|  bandwidth
:  For *[Uncore]*: memory_bandwidth_read, memory_bandwidth_write and
   memory_bandwidth_total, in MB/s. See *pmud.devices*(7).

A metric that the processor lacks is left out, with a warning. A preset that it
lacks altogether is shown as one *unsupported* event. A *Metric=* of the same name
replaces a preset's.

[[ *Processor*
:< *Lacks*
|  Core 2, Nehalem, Westmere, Bonnell
:  topdown
|  Silvermont, Goldmont
:  topdown, l1d_mpki
|  Sandy Bridge to Granite Rapids, Gracemont, Crestmont
:  nothing
|  Tremont, Skymont, Lion Cove
:  l1d_mpki, l2_mpki
|  Zen to Zen 3
:  topdown, llc_mpki
|  Zen 4 to Zen 6
:  llc_mpki
|  arm64
:  what the core does not list in sysfs

Level 2 of *topdown-l2* needs Skylake, Gracemont or Zen 4, or a later core, and no
tables.

The formulas are the vendors'. From Ice Lake on, the top-down events are grouped
under *slots*, as Linux demands. On a hybrid processor each share is weighted by
the slots of each type of core. On AMD with SMT, the shares leave out the slots
that the sibling thread took, and add up to less than 1. Cache misses are not
defined alike by all vendors, so compare them within one model.

# INTEL'S METRICS

*Metric=*_NAME_... takes metrics from this model's files in Intel's tables, and adds
their events. *pmud.events*(7) says how to install the tables, and *pmuctl list
metric* _WORD_ searches them. A metric that this host lacks is an error, and stays
null while the rest runs. One of uncore events goes under *[Uncore]*; see
*pmud.devices*(7).

Each node of the top-down tree is a metric, as are Intel's *Bottleneck\_* and
*Info\_* figures. Each has Intel's name and perf's:

```
[Count]
Metric=Memory_Bound L3_Bound tma_store_bound
Metric=far_share = tma_dram_bound / Memory_Bound
```

A few nodes are worth counting all the time. Many multiplex so much that their
values are poor, so let *pmuctl-topdown*(1) search the tree. That page also says
which nodes SMT makes unsound for one cgroup. On a hybrid processor the metrics
cover the time on the big cores.

A percentage is given as a share, with *scale* and *unit* beside it: a *value* of
0.25 with 100 and *%* is 25%. Any other value is the formula's. A retirement
latency, *:R*, is the mean from Intel's table. Without one, a formula's own default
is used, and a formula that has none is refused. So is one that needs the sum over
a core's threads.

# EXPRESSIONS

*Metric=*_NAME_ *=* _EXPRESSION_, in perf's language. From the loosest binding:

[[ _A_ *if* _TEST_ *else* _B_
:< A choice
|  *| ^ &*
:  Or, exclusive or, and
|  *< > <= >= == !=*
:  1 or 0
|  *+ -*
:  Subtraction needs spaces, since *page-faults* is a name
|  *\* /*
:  Product, quotient

The functions are *min*(_A_, _B_), *max*(_A_, _B_), *d_ratio*(_A_, _B_),
*has_event*(_EVENT_) and *source_count*(_EVENT_). Unlike perf's, *d_ratio* is null
when _B_ is zero. *has_event* is 1 if the processor's model has the event, whether
or not this host can count it. *source_count* is 1, as each instance of a PMU has its
own reading.

A name is an event of the section, an earlier metric, or one of Intel's metrics.
A node of the tree is spelt exactly as by Intel, or as by perf.
An event stands for its value times its scale. Quote a name that holds anything
but letters, digits, *\_*, *.* and *-*, as in *"cycles:u"*, or spell it as perf's
files do: *cpu@INST_RETIRED.ANY\\,cmask\\=1@*.

An event that *Events=* does not list is added if its name has a dot or is in
perf's spelling, or if the section has no *Events=*. Otherwise it is taken for a
typing mistake.

*duration_time*
	The seconds that the reading covers.

*TSC*
	Time stamp ticks in that time, summed over the CPUs.

*#num_cpus*, *#num_cpus_online*, *#num_cores*, *#num_dies*, *#num_packages*, *#smt_on*, *#has_pmem*, *#slots*, *#system_tsc_freq*
	Constants of the host. They are read when the profile is loaded, and again when
	a CPU comes or goes, as when SMT is switched. For another host, *pmuctl check*
	takes *#smt_on* as 1 and *#has_pmem* as 0 unless *--sysfs* has them, and says
	so.

*#core_wide*
	0, since a cgroup has no core to itself.

# LIMITS

A metric has at most 4096 bytes, its name and the *=* included, and 32 levels of
nesting. Intel's metrics may refer to each other 32 deep, up to 8192 terms in all.
A profile's own metrics may form a chain of any length, if each is defined before
it is used.

# SEE ALSO

*pmud.profile*(5), *pmud.events*(7), *pmuctl*(1), *pmuctl-topdown*(1)
