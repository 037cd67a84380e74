pmuctl-topdown(1)

# NAME

pmuctl-topdown - find a cgroup's bottleneck in the pipeline, and the code behind it

# SYNOPSIS

*pmuctl topdown* _CGROUP_ [*--for* _TIME_] [*--level* _N_] [*--limit* _N_] [*--json*]

# DESCRIPTION

Use it when a service is slow while it runs, and not because it waits. It is for
root, and needs a hardware PMU. _CGROUP_ must match one cgroup, which need not be
in any profile. Its descendants are included.

The top-down method divides the pipeline's slots among four nodes: the front end
delivered nothing, work was thrown away, the back end had no room, or work
retired. Each node has children that divide it further. *topdown* measures the
four, then the children of each node that is above its threshold, and so on down.
It counts only one node's children at a time, since the whole tree has over a
hundred events and a PMU has four or eight counters.

The bottleneck is at the end of the path through the largest such node of each
level. *Retiring* is useful work, so it competes only with its largest part that
is above a threshold.

*topdown* then samples the event that Intel names for the bottleneck
(*LocateWith*), and shows the functions and lines in which that occurs. Of several
events it samples each, and shows the commonest. For a node that names none it
takes the nearest ancestor's, or else cycles, and says so.

```
pmuctl topdown postgresql.service
```

This is from a program with a planted bottleneck on an emulated Sapphire Rapids,
shortened:

```
Top-down of /system.slice/work-slow.service on GenuineIntel-6-8F
  NODE                      SHARE           OF
  Frontend_Bound             9.0%  ▉        slots
  Bad_Speculation            5.9%  ▋        slots
  Backend_Bound             65.1%  ██████▌  slots   above threshold
    Memory_Bound            58.8%  █████▉   slots   above threshold
      L3_Bound              43.8%  ████▍    cycles  above threshold
        L3_Hit_Latency      33.1%  ███▎     cycles  the bottleneck
    Core_Bound               6.3%  ▋        slots
  Retiring                  20.0%  ██       slots

Where, by 546 samples of MEM_LOAD_RETIRED.L3_HIT:pp:

Lines
   SHARE              SAMPLES  LINE             FUNCTION  FILE
  100.0%  ██████████      546  bottleneck.c:48  culprit   bottleneck
```

From level 3 on, most nodes are estimates of cycles that may overlap. They do not
add up to their parent, and one can exceed 100%. Each level is measured at another
moment, so the load should be steady.

# OPTIONS

*--for* _TIME_
	The time for the whole run; the default is 10s. Each level that may be
	measured gets an equal part, and sampling gets all that is left. A step lasts
	at least 50 ms. It goes on for as long again, or for 500 ms, while the cgroup
	has not run or an event has not had its turn on the PMU.

*--level* _N_
	Descend no further than level _N_.

*--limit* _N_
	At most _N_ functions, and _N_ lines. The default is 10, and there are never
	more than 100.

Ctrl-C shows what has been measured so far.

# HOW DEEP IT GOES

[[ *Processor*
:< *Tree*
|  Intel, with its tables (*pmud.events*(7))
:  Intel's: up to six levels from Haswell on
|  Intel without them, and Zen 4 and later
:  The two levels of *Preset=topdown-l2*
|  Others that have *Preset=topdown*
:  Level 1

The presets' nodes have Intel's thresholds, and are located with *branch-misses*,
*cache-misses*, *instructions* or *cycles*. On a hybrid processor, Intel's tree
covers the time on the big cores. A cgroup that ran only on small ones gets the
presets' tree, which covers both.

# SMT

With SMT on, a node that is unsound for one cgroup has a footnote that says why:

- Its formula takes half of the core's cycles as this thread's. Before Ice Lake
  every share of slots does. Such a share is too large, by up to a factor of two,
  while the sibling thread is idle, and *Backend_Bound*, which is the rest, too
  small.
- Intel defines it only for a whole core.
- On AMD, the slots that the sibling took are in no node.

For sound figures, turn SMT off, or have both threads of each core run the
cgroup. On Skylake, *Preset=topdown-l2* uses Intel's estimate for one thread instead.

# OTHER PROFILES

They go on counting, and miss no time. Where the counters are too few for both,
the kernel multiplexes them while _CGROUP_ runs, so its totals become *estimated*.
The sampling takes one counter on every CPU. Each step's events go when the step
ends, or when pmuctl is killed.

# JSON

*cgroup*, *cpu*, *source*
	The source of the tree is *tables* or *builtIn*.

*nodes*
	Those that were reached, each after its parent: *name*, *parent*, *level*,
	*description*; *value*, a share from 0 to 1 of what *of* names; *flagged*, if it
	is above its threshold; *unsound*, the footnote on SMT; and *reason*, if *value*
	is null.

*bottleneck*
	A node's name, or null if none is above its threshold.

*location*
	*event*, the *node* that names it, *samples*, and the tables *symbols* and
	*lines*. Their rows have *symbol*, *file*, *samples*, *events* and *share*, and a
	line's also *source* and *line*. Null if there are no samples.

*notes*
	What the result lacks, and why.

# EXIT STATUS

1 if level 1 could not be measured: there is no PMU, it lacks the events or is held,
or the cgroup is idle. It is 0 if there is no bottleneck, or there are no samples.

# SEE ALSO

*pmuctl*(1), *pmud.metrics*(7), *pmuctl-report*(1)
