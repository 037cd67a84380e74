pmud.conf(5)

# NAME

pmud.conf - settings of the performance counter daemon

# SYNOPSIS

_/etc/pmud/pmud.conf_

# DESCRIPTION

The file is optional, has the syntax of *pmud.profile*(5), and is read again at
each reload. If it is unusable, the last good settings stay in force, or the
defaults at start, and *pmuctl status* says why.

# [DAEMON] SECTION

*Backend=*
	*auto* (the default) or *kernel*. Both count with one perf event for each
	cgroup, CPU and event.

*MaxCGroups=*
	The most cgroups to count at once, from 1 to 1000000. The default is 16384.
	Cgroups past it are reported in *pmuctl status*, and counted once there is
	room. Lowering it stops no cgroup that is already counted.

*KeepGone=*
	How long the final totals of a removed cgroup stay readable, such as *30s*
	or *1h 30min*. The default is *5min*. The newest 4096 cgroups are kept at
	most.

*Tables=*, *KernelMemoryMax=*, *History=*, *HistoryMemoryMax=* and *CPUBudget=*
are reserved: this version warns of them and ignores them.

# SEE ALSO

*pmud*(8), *pmud.profile*(5)
