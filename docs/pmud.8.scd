pmud(8)

# NAME

pmud - count and sample performance events for each cgroup

# SYNOPSIS

*pmud* [_OPTION_]...

# DESCRIPTION

pmud counts and samples every service and container, keeps a history of that, and
answers *pmuctl*(1) over varlink. It needs no set-up. Profiles add events, for the
cgroups that they match now or later: see *pmud.profile*(5).

It stays in the foreground, and is normally run by *pmud.service*. It needs
Linux 6.1 or later and a cgroup v2 hierarchy, mounted anywhere. It changes no
sysctl, writes to no cgroup and opens no network socket. Without a hardware PMU,
software events count and hardware events say why they do not. Reports and
exports are made in forked processes, named *pmud-worker*.

# OPTIONS

*--config* _FILE_
	Settings, in place of _/etc/pmud/pmud.conf_. See *pmud.conf*(5).

*--profiles* _DIR_
	Profiles, in place of the standard directories. Unlike those, it must exist.

*--socket* _PATH_
	Where to listen, in place of _/run/pmud/io.pmud_. A socket that systemd
	passes wins over this.

*--state* _DIR_
	Where to keep the history, in place of *$STATE_DIRECTORY*, which the unit
	sets. It is made if it is missing. With neither, nothing is written to disk.

*--pin* _DIR_
	Keep the totals through a restart in this directory of a BPF file system, such
	as _/sys/fs/bpf/pmud_. It is made if it is missing. See *PINS*.

*--backend* _NAME_
	As *Backend=* in *pmud.conf*(5), and in place of it.

*--sysfs* _DIR_
	Read PMUs, RDMA ports and the list of online CPUs from this tree. If it has no
	such list, the host's is used. The processor's model is the tree's, if it has one.

*--tables* _DIR_
	As *Tables=* in *pmud.conf*(5), and in place of it.

*--cpu* _MODEL_
	Take the processor for this model, as when a hypervisor gives a false one.

*--log-level* _LEVEL_
	*err*, *warning*, *info* (the default), *debug*, or a number from 0 to 7.
	*debug* shows why the BPF hook does not load. Without the option it is
	*$PMUD_LOG_LEVEL*, and *pmuctl log-level* changes it while pmud runs.

*-h*, *--help*, *-V*, *--version*
	Show the options, or the version.

# RELOADING

*SIGHUP*, *systemctl reload pmud* and *pmuctl reload* read _pmud.conf_ and every
profile again, and apply only the difference. The last two wait for that, and
fail if a file is unusable.

- A counter keeps its total as long as its profile, its cgroup, its name and its
  encoding stay the same, even if it moves to another group.
- A file that has become unusable leaves its last good version running.
- If a directory of profiles cannot be read, no profile changes.
- A profile that is removed or masked, or stops matching a cgroup, takes those
  totals with it.

# RESTARTING

Under systemd, *systemctl restart pmud*, a crash and *kill -9* keep every total,
through the service's descriptor store. *systemctl stop pmud* ends them, as does
stopping a daemon that has neither systemd nor *--pin*. The kernel then frees the
counters within milliseconds. The history stays.

The *shared* back end goes on counting while the daemon is down, in new cgroups
too. With the *kernel* back end a total goes on from where it was last saved, is
*partial*, and has the gap in *missedNs*. Neither ever falls below what a client
was told. Saved state that is damaged, or from a newer version, is dropped with a
message, and *sinceNs* shows the new start.

# PINS

Where there is no descriptor store, as in a container, *--pin* keeps the same
things in bpffs. The totals then outlast any end of the daemon, until a reboot.
pmud does not start if the directory is on another file system, or another pmud has
it. It needs *CAP_BPF*, and touches only entries whose names begin with *pmud-*.

*The pins go on counting when pmud has stopped.* They keep their kernel memory and
their hardware counters, and cost the same at each context switch. To end that, and
the totals, stop pmud and remove the directory:

```
rm -r /sys/fs/bpf/pmud
```

If a pin of the BPF hook is missing or is some other object, the totals go on from
the last save, and are *partial*. A hold ends with the daemon.
_/usr/share/doc/pmud/howto-containers.md_ has the set-up for Kubernetes, Docker and Podman.

# HISTORY

pmud keeps counters and samples on disk, by default for a week. A process named
*pmud-history* writes them, so a disk that is full, read-only or hanging delays
neither counting nor the socket. *pmuctl status* then says so. A restart loses
nothing of the history, and a crash or a power cut only the interval under way.
A damaged store is renamed, and one from a newer pmud is left untouched. See
*pmud.conf*(5), *pmuctl-history*(1) and _/usr/share/doc/pmud/history.md_.

# ACCESS

Every local user can connect, and pmud decides from the caller's credentials.

- Only root, and the user that the daemon runs as, may reload, hold the counters,
  install a profile or set the log level.
- The group *pmud* may read everything. Where there is no such group, as in the
  container image, GID 65520 takes its place.
- Anyone else is a tenant, and sees only what a profile's *[Access]* section opens
  to it: see *pmud.profile*(5).

The threat model is in _/usr/share/doc/pmud/security.md_, and the limits on callers
are in _varlink.md_ beside it.

*pmud.socket* owns the socket, so it stays when the service stops, and the next
client, of any user, starts the service again. Stop both units to prevent that.

# PRIVILEGES

Counting needs *CAP_PERFMON*. The *shared* back end, unwinding in BPF and *[OffCPU]*
need *CAP_BPF* too. Debian's *kernel.perf_event_paranoid=3* admits only
*CAP_SYS_ADMIN*, so the unit grants all three. At start pmud tries an event without
*CAP_SYS_ADMIN*, and drops it for good if that works. Restart pmud after raising
that sysctl.

For symbols, the unit also grants *CAP_DAC_READ_SEARCH*, *CAP_SYS_PTRACE* and
*CAP_CHECKPOINT_RESTORE*, to open other users' binaries, also deleted ones, and
*CAP_SYSLOG*, for the kernel's addresses. Processes named *pmud-reader* open
those files, and the process that parses them has none of these capabilities.
Do not set *TasksMax=* below 600.

*CAP_DAC_READ_SEARCH* also opens the files that name containers (see
*pmud.containers*(7)), and cgroup directories that are closed to the user
*pmud*. Without it, *pmuctl status* names each one that cannot be counted.

The unit gives pmud no network. Do not add *ProtectKernelTunables=*, which hides
the kernel's symbols.

# FILE DESCRIPTORS

The *kernel* back end takes a descriptor for each cgroup, CPU and event, and the
*shared* one for each CPU and event. pmud raises its soft limit to the hard one, and keeps a quarter of it, up to
1024, for clients. A counter that finds no descriptor is *unsupported*, or
*partial* if it has some CPUs, with a reason that states the need and the limit.
It is tried again each second. Raise *LimitNOFILE=* to the stated need.

# JOURNAL

Messages carry *PMUD_PROFILE=*, *PMUD_CGROUP=*, *PMUD_EVENT=*, *CONFIG_FILE=*,
*CONFIG_LINE=* and *ERRNO=* where they apply. These have a *MESSAGE_ID=*:

43c73260b84244b78f5f6b355527bd2f
	A problem in a file.

d9c31a6327e2494fab487e9bf4392e1b
	The files have been applied.

63606465d18f481ca1c9a285abd100a1
	An event cannot be opened. Logged once for each profile and cause after each
	reload, with the first event in *PMUD_EVENT=*. The lack of a PMU is logged once in all.

91f8bfeefa40420cb5aec358a323a20f
	A CPU has gone offline or come online.

bac77e3897ed4e7aa6f4029a0cbd6af2
	Saved state has been dropped.

# FILES

_/etc/pmud/pmud.conf_
	Settings. Optional.

_/etc/pmud/profiles.d_, _/run/pmud/profiles.d_, _/usr/lib/pmud/profiles.d_
	Profiles, in falling priority. An installation under another prefix adds
	_PREFIX/lib/pmud/profiles.d_ before the last.

_/run/pmud/io.pmud_
	The socket.

_/var/lib/pmud/history.db_
	The history. Purging the package removes it.

_/usr/local/share/pmud/perfmon_, _/usr/share/pmud/perfmon_
	Intel's tables, if you install them. See *pmud.events*(7).

_PREFIX/share/pmud/varlink_
	The interface descriptions.

# EXIT STATUS

0 after a signal to stop, 1 if it cannot start, 2 on wrong usage.

# SEE ALSO

*pmuctl*(1), *pmud.profile*(5), *pmud.conf*(5), *pmud.sampling*(5),
*pmud.containers*(7), *pmud.devices*(7), *perf_event_open*(2)
