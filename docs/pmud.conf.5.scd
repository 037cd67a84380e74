pmud.conf(5)

# NAME

pmud.conf - settings of the performance counter daemon

# SYNOPSIS

_/etc/pmud/pmud.conf_

# DESCRIPTION

The file is optional, has the syntax of *pmud.profile*(5), and is read again at
each reload. If it is unusable, the last good settings stay in force, or the
defaults at start, and *pmuctl status* says why. *pmuctl check* validates it.

# [DAEMON] SECTION

*Backend=*
	*shared* opens one set of events on each CPU, and a BPF hook attributes their
	counts to the running cgroup. *kernel* opens an event for each cgroup, CPU and event.
	*auto*, the default, chooses for each profile, and *pmuctl status* says which
	and why. Where BPF is not allowed, *auto* and *shared* both fall back on
	*kernel*, the latter with an error. Totals go on when a reload changes the
	back end.

*KernelMemoryMax=*
	The most kernel memory for the *shared* back end's maps, such as *64M*. The
	default is *32M*. It takes less where *MaxCGroups=* cannot need that much. With
	less than about 700K, pmud falls back on *kernel*.
	While a reload changes the events, two sets of maps exist for a moment.

*PerCPUMemoryMax=*
	The most memory for cgroups' counts on each CPU, such as *256M*. The default
	is *64M*, which holds the default profile for 4,500 cgroups that have each run
	on 256 CPUs. Past it, a cgroup that needs more gives up those counts for good,
	and *pmuctl read --per-cpu* shows its sums, which stay exact.

*MaxCGroups=*
	The most cgroups to count at once, from 1 to 1000000. The default is 16384.
	At the limit, the places are divided as the scheduler divides CPU time: at
	each of the first 16 levels of the hierarchy, a subtree has the same claim as
	its siblings. A new cgroup takes the place of the newest one in a subtree that
	has at least two more than its own, and that one's totals are dropped. So a
	tenant that makes many cgroups crowds out only its own. *pmuctl status* names
	the first cgroup that is left out. They are counted once there is room.
	Lowering the limit does not by itself stop a cgroup that is counted.

*KeepGone=*
	How long the final totals of a removed cgroup stay readable, such as *30s*
	or *1h 30min*. The default is *5min*. At most 4096 cgroups are kept. Past
	that, the oldest goes from the subtree that has the most.

*Retention=*
	How long the history on disk is kept, such as *36h* or *30d*. The default is
	*7d*. *0* turns the history off, and leaves its files as they are. It needs a
	directory: see *--state* in *pmud*(8).

*DiskMax=*
	The most room for the history, from *256K* up. The default is *1G*. When that
	is short, old data first loses detail, and is then removed.

*RecordInterval=*
	How often the history is written, from *100ms* to *1h*. The default is *10s*.
	It is the finest step of a query, and the most that a crash can lose. A
	reload also ends an interval.

*Tables=*
	The directory that holds Intel's _mapfile.csv_, in place of the standard ones.
	See *pmud.events*(7). pmuctl uses it too.

*History=*, *HistoryMemoryMax=*, *SymbolMemoryMax=*, *UnwindMemoryMax=*, *CPUBudget=*
	How long samples are kept, in how much memory with their symbols, and at
	what cost. See *pmud.sampling*(5).

# SEE ALSO

*pmud*(8), *pmud.profile*(5)
