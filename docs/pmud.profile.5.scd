pmud.profile(5)

# NAME

pmud.profile - what pmud counts and samples in which cgroups

# SYNOPSIS

_/etc/pmud/profiles.d/NAME.conf_++
_/run/pmud/profiles.d/NAME.conf_++
_/usr/lib/pmud/profiles.d/NAME.conf_

# DESCRIPTION

_NAME.conf_ is the profile _NAME_. Of files with one name, the first in the
order above is used, and a link to _/dev/null_ masks the others. Several
profiles may match one cgroup, and each has its own totals. A cgroup's totals
include its descendants.

The profile *default* counts every service and container, and samples their stacks.
Check a file of your own with *pmuctl check*, and apply it with *systemctl reload pmud*.

```
[Match]
Unit=nginx.service postgresql@*.service
CGroup=/kubepods.slice/**/*.scope

[Count]
Preset=basic topdown
Events=major-faults

[Stacks]
```

Commented examples are in _/usr/share/doc/pmud/profiles_.

# SYNTAX

As in systemd's files, a line is a *[Section]*, a *Key=value*, or a comment that
starts with *#* or *;*. A backslash at the end continues a line. Repeating a key
appends, and an empty value resets it. Sections and keys ignore case. CRLF, byte
order marks, UTF-16 and stray spaces are accepted.

Quotes, *"* or *'*, are optional and are dropped. They may enclose a whole
value, each path, or each item of a list, as in *Events="page-faults","cs"*.
They do not make a wildcard literal, nor join the items of a list. They protect
text in two places only: a term's value, as in *name='a,b'*, and an event's name
in a metric, which takes *"* alone. Curly quotes are ordinary characters, and
get a warning.

An event that cannot be encoded or opened is *unsupported*, and the rest of the
profile runs. Any other error makes the file unusable, and its last good
version, if there is one, goes on.

# [MATCH] SECTION

At least one *CGroup=*, *Unit=*, *Pod=* or *Container=* is needed, unless only devices
are counted. A cgroup is selected if any of them matches it.

*CGroup=*
	One path from the root of the hierarchy. *\**, *?* and *[...]* stay inside a
	component, and a component *\*\** stands for zero or more. A backslash is
	literal, so *\\x2d* pastes as it is. *%XX*, in upper case, is that byte.
	Write a space at the end as *%20*, and a backslash there as *%5C*.

	An escaped byte is never a wildcard: *%2A*, *%3F* and *%5B* are the
	characters *\**, *?* and *[*. So *br%5B1%5D* selects only _br[1]_, while
	*br[1]* selects both _br1_ and _br[1]_. This holds in every pattern.

	Braces are not expanded. *{b,c}*, a *[* without its *]*, a mistyped unit
	suffix such as *.servce*, and a kind of unit that has no cgroup each get a
	warning, in *Unit=* and *Exclude=* too. If the name is meant, write the
	brace, the bracket or a letter of the suffix as *%XX*.

*Unit=*
	Unit names or globs, separated by spaces or commas. A name without a suffix is
	a service. A unit matches only beneath an unbroken chain of slices from the
	root, because a delegated subtree can name its directories anything. For the
	units of a user manager, use *CGroup=*.

*Pod=*
	Pods, as _NAMESPACE_*/*_NAME_ or by UID, separated as units are. Either part may be
	a glob. It selects the pod's own cgroup, whose totals take in its containers.

*Container=*
	Containers, as _NAME_ or _NAMESPACE_*/*_POD_*/*_NAME_, with globs, or by at least 12
	digits of the ID. See *pmud.containers*(7).

*Exclude=*
	A path, unit names, or *pod:* and *container:* as in *pmud.containers*(7), not to
	count after all. It does not cover
	descendants unless it ends in */\*\**, and a counted parent still includes
	them.

*CPU=*
	The profile runs only on these processors, since a raw code means another
	event on another model. On x86 write _VENDOR_-_FAMILY_-_MODEL_[-_STEPPING_],
	with the family in decimal and the rest in hexadecimal, as in
	*GenuineIntel-6-8F*. On arm64 write the MIDR. Globs work. *pmuctl status*
	shows this host's.

	*pmuctl check* also checks the profile for each other model that is named,
	and gives a line on how its events fare there. A glob stands for the models
	that pmud knows, and what only some of those lack is a warning. A problem that
	not all models have names those that have it. What had to be assumed of those
	hosts, such as SMT, is listed.

# [COUNT] SECTION

*Events=*
	Events, separated by commas. See *pmud.events*(7).

*Preset=*
	Any of *basic*, *wait*, *cache*, *branch*, *tlb*, *topdown* and *topdown-l2*: events
	and metrics that suit this processor. See *pmud.metrics*(7).

*Metric=*_NAME_ *=* _EXPRESSION_, *Metric=*_NAME_...
	Arithmetic over events, or metrics from Intel's tables. See
	*pmud.metrics*(7).

# [ACCESS] SECTION

root and the group *pmud* read every profile. This section opens one profile's
counters, reports and exports to others. They get no address of the kernel's, and
may read only so often. They do get the addresses and symbols of every process in
those cgroups, whoever owns it.

*User=*, *Group=*
	Names or numbers, separated by spaces or commas. These read all of the profile,
	its devices included. Names are looked up at each reload, and an unknown one is
	warned of and left out. Do not name a *DynamicUser=*, whose number goes to others.
	A removed cgroup is shown only to those who were named while it existed.

*Self=*
	With *yes*, a process reads the matched cgroup that it runs in: its own, or else
	the nearest one above it. A process in an excluded cgroup gets none. Its
	reports include the descendants, but for those that the profile matches by
	themselves. If the matched cgroup is shared, as _/system.slice_ is, all who run
	in it see each other. Cgroups more than 128 levels deep are left out.

A reload that withdraws access ends that caller's streams. For *User=* and
*Group=*, so does changing or removing a selector, or adding an *Exclude=*. An
unusable file withdraws nothing, since its last good version goes on.
*pmuctl status* shows the access that is in force.

# [UNCORE] SECTION

Counts on PMUs that belong to a socket or a device, such as memory controllers
and RAPL. The totals are the host's, so the section needs no *[Match]*, though it
obeys *CPU=*.

```
[Uncore]
Events=uncore_imc/cas_count_read,name=reads/,power/energy-pkg/
Metric=mib_per_second = reads / duration_time
```

*Events=*, *Preset=*, *Metric=*
	As above. The events of a metric of your own must lie on one PMU. For the
	preset *bandwidth* and Intel's metrics, see *pmud.devices*(7).

Each instance of a PMU gives a reading whose *device* is its name, such as
*uncore_imc_0*, and which has no cgroup. It is counted once on each CPU of its
_cpumask_, so once for each socket, and follows the mask when a CPU goes offline.
*pmuctl hold* does not pause it. A restart leaves a gap, and makes it *partial*.

# [RDMA] AND [HERMON] SECTIONS

These count on InfiniBand and RoCE adapters. See *pmud.devices*(7).

# [STACKS], [OFFCPU], [MEMORY] AND [BRANCHES] SECTIONS

These sample. See *pmud.sampling*(5). With *--cpu* or *--sysfs*, *pmuctl check* warns
of *[Branches]* on Zen and Zen 2, which record no branches, and on a Zen 3 unless its
PMU lists *branch-brs* and the section samples that.

# LIMITS

[[ *What*
:> *At most*
|  Profiles
:  1024
|  Bytes in a file
:  262144
|  Selectors in a profile
:  1024
|  Bytes (a *%XX* is one), and levels, in a pattern
:  4096, 256
|  Events, and metrics, in a profile
:  256, 256
|  Users and groups in a profile
:  256

# SEE ALSO

*pmud*(8), *pmuctl*(1), *pmud.conf*(5), *pmud.devices*(7), *pmud.events*(7),
*pmud.metrics*(7), *pmud.sampling*(5)
