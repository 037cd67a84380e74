pmud.profile(5)

# NAME

pmud.profile - which events pmud counts in which cgroups

# SYNOPSIS

_/etc/pmud/profiles.d/NAME.conf_++
_/run/pmud/profiles.d/NAME.conf_++
_/usr/lib/pmud/profiles.d/NAME.conf_

# DESCRIPTION

_NAME.conf_ is the profile _NAME_. Of files with one name, the first in the
order above is used, and a link to _/dev/null_ masks the others. Several
profiles may match one cgroup, and each has its own totals. A cgroup's totals
include its descendants.

Check a file with *pmuctl check*, and apply it with *systemctl reload pmud*.

```
[Match]
Unit=nginx.service postgresql@*.service
CGroup=/kubepods.slice/**/*.scope

[Count]
Events={cycles,instructions},page-faults
Metric=ipc = instructions / cycles
```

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

*Preset=* and the sections *[Memory]*, *[Branches]*, *[Stacks]*, *[Access]*,
*[Uncore]*, *[RDMA]* and *[Hermon]* are reserved: this version warns of them and
ignores them.

# [MATCH] SECTION

At least one *CGroup=* or *Unit=* is needed.

*CGroup=*
	One path from the root of the hierarchy. *\**, *?* and *[...]* stay inside a
	component, and a component *\*\** stands for zero or more. A backslash is
	literal, so *\\x2d* pastes as it is. *%XX*, in upper case, is that byte.

	An escaped byte is never a wildcard: *%2A*, *%3F* and *%5B* are the
	characters *\**, *?* and *[*. So *br%5B1%5D* selects only _br[1]_, while
	*br[1]* selects both _br1_ and _br[1]_. This holds in every pattern.

	Braces are not expanded. *{b,c}*, a *[* without its *]*, a mistyped unit
	suffix such as *.servce*, and a kind of unit that has no cgroup each get a
	warning, in *Unit=* and *Exclude=* too. If the name is meant, write the
	brace, the bracket or a letter of the suffix as *%XX*.

*Unit=*
	Unit names or globs, separated by spaces. A name without a suffix is a
	service. A unit matches only beneath an unbroken chain of slices from the
	root, because a delegated subtree can name its folders anything. For the
	units of a user manager, use *CGroup=*.

*Exclude=*
	A path or unit names, as above, not to count after all. It does not cover
	descendants unless it ends in */\*\**, and a counted parent still includes
	them.

*CPU=*
	The profile runs only on these processors, since a raw code means another
	event on another model. On x86 write _VENDOR_-_FAMILY_-_MODEL_[-_STEPPING_],
	with the family in decimal and the rest in hexadecimal, as in
	*GenuineIntel-6-8F*. On arm64 write the MIDR. Globs work. *pmuctl status*
	shows this host's.

# [COUNT] SECTION

*Events=*
	Events, separated by commas. See *EVENTS*.

*Metric=*_NAME_ *=* _EXPRESSION_
	Arithmetic over this profile's events, with numbers, *+ - \* /* and
	parentheses. Subtraction needs spaces, since *page-faults* is a name. Quote a
	name that holds anything but letters, digits, *\_*, *.* and *-*, as in
	*"cycles:u"*. An event stands for its value times its scale.

	A metric is null if a divisor is zero, or an input is neither *counted* nor
	*estimated*. If its events began at different times, as after a reload that
	added one, it covers the time since the profile's newest event began.

# EVENTS

A name is looked for in this order. Case does not matter, except in modifiers.

Generic names
	As in *perf list*: *cycles*, *instructions*, *branch-misses*,
	*LLC-load-misses*, *cpu-clock*, *page-faults*, *context-switches* and so on.

*rNNN*
	A raw config in hexadecimal, as perf takes it. The kernel ignores the USR and
	OS bits there, and pmud warns if they are set.

Aliases in sysfs
	A file under _/sys/bus/event_source/devices/PMU/events_, with its scale and
	unit. Core PMUs come first.

libpfm4 names
	The form is *[MODEL::]EVENT[:UMASK]...[:MODIFIER]...*, as in
	*core::RS_UOPS_DISPATCHED:c=1:i=1:u*. Without a model it is this processor's.
	Another processor's model gets a warning unless *CPU=* names it. libpfm4 has
	only the models of the architecture that it was built for.

Two forms use slashes:

*PMU/TERM[=VALUE],.../*
	Terms from the PMU's _format_ folder, *config=*, *config1=*, *config2=*, or
	one alias, which the other terms override. On x86, *cpu/.../* also encodes
	on a host without a PMU. A PMU that counts for a whole socket cannot count a
	cgroup, and is refused.

*perfevtsel/VALUE/*
	A whole x86 event select register, in hexadecimal. USR and OS, and AMD's
	guest and host bits, become exclude flags. INT and EN are the kernel's. Each
	other bit that the kernel would drop gets a warning. A value with neither USR
	nor OS would count nothing, and is refused.

## Names

An event's name in readings and metrics is its text, or its *name=* term:
*cpu/event=0xa0,name=stalls/u*, *cycles/name=user-cycles/u*. An event that is
listed twice under one name is counted once, where it first stands.

## Groups

Events in braces, as in *{cycles,instructions}*, are on the hardware at the same times, so their ratios hold
even when they are multiplexed. A member that cannot be opened, or does not fit,
is *unsupported*, and the others count. Modifiers after the brace apply to all.

## Modifiers

They follow a colon, or the closing slash.

*u*, *k*, *h*
	Only in user mode, the kernel, the hypervisor.

*G*, *H*
	Only in guests, only on the host. By default both are counted, also for
	libpfm4 names.

*I*
	Not while idle.

*D*, *e*
	Pin the group to the PMU, or give it the PMU alone. Either can starve other
	events, so pmud never does so by itself.

*p*, *pp*, *ppp*, *P*
	Precision. It is encoded, and has no effect on a count.

On software events, such as *page-faults*, and on tracepoints, the kernel does
not act on *G*, *H*, *h* or *I*, and on *cpu-clock* and *task-clock* not on *u*
or *k* either. These get a warning. *G* without *H* is refused there, as is *h*
alone on a clock, because the count would be the host's.

perf's *S*, *W* and *b*, and the terms *period=* and *freq=*, are accepted with a
warning, and have no effect.

# LIMITS

[[ *What*
:> *At most*
|  Profiles
:  1024
|  Bytes in a file
:  262144
|  Selectors in a profile
:  1024
|  Bytes, and levels, in a pattern
:  4096, 256
|  Events, and metrics, in a profile
:  256, 256
|  Bytes, and terms, in an event
:  1024, 32
|  Bytes, and nesting, in a metric
:  4096, 32

# SEE ALSO

*pmud*(8), *pmuctl*(1), *pmud.conf*(5), *perf-list*(1)
