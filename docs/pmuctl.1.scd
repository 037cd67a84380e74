pmuctl(1)

# NAME

pmuctl - ask pmud where services spend their time, and why they are slow

# SYNOPSIS

*pmuctl* [_OPTION_]... _VERB_ [_ARGUMENT_]...

# DESCRIPTION

Start with *pmuctl top* to find a service, *pmuctl why* to learn why it is slow, and
*pmuctl report stacks* for its hottest functions. *pmuctl* _VERB_ *--help* has examples.

Options may stand before or after the verb. Results go to standard output and
messages to standard error.

A _CGROUP_ is a path (*/system.slice*), a glob (*'/system.slice/\*'*) or a unit
name (*nginx.service*, *nginx*, *'postgresql@\*'*), matched as *CGroup=* and
*Unit=* are in *pmud.profile*(5). It may also be *pod:*_NAMESPACE_*/*_NAME_,
*container:*_NAME_, a pod's UID or 12 digits of a container's ID: see
*pmud.containers*(7). It selects among the cgroups that some profile counts.

# VERBS THAT NEED THE DAEMON

root may use them all, and the group *pmud* those that only read. Anyone else sees
only what a profile's *[Access]* opens to them, and is told so if that is nothing.

*top* [_CGROUP_]
	The screen, live or as it was at some time. See *pmuctl-top*(1).

*why* _CGROUP_
	Say where its time went, and what in that stands out. See *pmuctl-why*(1).

*report* *stacks*|*offcpu*|*memory*|*branches* _CGROUP_
	Its hottest functions, where it is blocked, its slow loads or its mispredicted
	branches. See *pmuctl-report*(1).

*export* _FORMAT_ _CGROUP_
	A flame graph, or a file for perf, pprof or BOLT. See *pmuctl-export*(1).

*history* [_CGROUP_ | _DEVICE_]
	Counters and metrics over time. See *pmuctl-history*(1).

*diff* *counters*|*stacks*|*offcpu*|*memory*|*branches* [_CGROUP_]
	What changed between two times, or two files. See *pmuctl-diff*(1).

*status*
	The host, its self-test, kernel memory and holders. For each profile: its back
	end and why, the problems in its file, how many cgroups each selector matches,
	the access in force, by UID and GID, and each event's state, group and fit. For
	each sampler: its source and loss.

*read* [_CGROUP_ | _DEVICE_]
	Totals, read after the request arrives. A removed cgroup is marked *(gone)*.
	An unknown value is *-*, and a number in brackets leads to the reason under the
	table. With *--json*, the reply of *io.pmud.counters.Read*.

*watch* [_CGROUP_ | _DEVICE_]
	Differences and rates, once an interval. With *--json*, a line for each interval.

*stat* _CGROUP_
	Count a cgroup now. For root only. See COUNTING NOW.

*topdown* _CGROUP_
	Find where the pipeline loses its time, and in which functions and lines. For
	root only. See *pmuctl-topdown*(1).

*reload*
	Read the files again, wait until they are applied, and show their problems.
	Fails if a file is unusable: its last good version goes on, with that version's
	*[Access]*. A profile with a bad event is applied without that event, and is no
	failure. For root only.

*log-level* _LEVEL_
	Set how much the daemon logs, until it restarts: *err*, *warning*, *info*,
	*debug*, or a number from 0 to 7. For root only.

*hold* *--* _COMMAND_ [_ARGUMENT_]...
	Release the hardware counters, wait until they are free, and run _COMMAND_.
	pmud takes them back when it ends, or when pmuctl dies. Software events go on.
	The others are *paused*, and afterwards *partial* in each cgroup that ran
	meanwhile, whose metrics then cover the time since the hold. Holds nest, and
	outlast a restart under systemd. Signals are passed on to _COMMAND_. For root
	only.

*serve*
	Serve the readings to Prometheus. See *pmuctl-serve*(1).

These give up if the daemon has not answered for 45 seconds.

# VERBS THAT NEED NO DAEMON, PMU OR PRIVILEGE

With *--input* _FILE_, *top*, *why*, *report*, *export*, *history* and *diff* need none
either. *dump* and *decode data-src*|*branch* are in *pmuctl-report*(1).

*stat* *--* _COMMAND_ [_ARGUMENT_]...
	Count a command, wherever *perf stat* could. See COUNTING NOW.

*check* _FILE_...
	Validate profiles, and show their selectors, encodings and metrics. Each
	problem is a line of *FILE:LINE: error: CAUSE*. Errors fail, and warnings do
	not. A profile whose *CPU=* names other processors is checked against each
	of them, and what is assumed of such a host is listed. A file named
	_pmud.conf_ is checked as settings.

	FIT says whether an event *fits*, *multiplexes* or can *never* run, with all
	the given files on the PMU together, and why. It is *unknown* where nothing
	can tell. It comes from a trial if this user may open events, and else from
	the model's tables, and never changes the exit status.

*list* [_PATTERN_]...
	Events, presets and metrics whose name or description contains every _PATTERN_,
	a word or a glob of up to 256 bytes. HERE says whether this host can count
	it.

*encode* _EVENT_...
	Show the *perf_event_attr* of each event on each of its PMUs, the event select
	register as the kernel will program it, INT and EN set, and where the name
	came from.

*import cadvisor* _FILE_
	Write cAdvisor's perf configuration to standard output as a profile. Wherever
	the numbers will differ from cAdvisor's, it warns, and says so in a comment.
	Above all, cAdvisor drops *:u* and *:k*, and pmud obeys them. A core event
	without a *type* is generic hardware, as in cAdvisor, and a *config* that is a
	whole register is written as *perfevtsel/.../*.

*decode perfevtsel* _HEX_
	Show the fields of an x86 event select register. Bit 21 and bits 32 to 63
	differ between Intel and AMD: they are shown as *sel_res1* and *sel_res2*,
	and again under the names of this host's vendor, or that of *--cpu*.

*compose perfevtsel* _FIELD_[=_VALUE_]...
	The reverse. A field is named as *decode* shows it, with or without *sel\_*,
	or as sysfs does (*event*, *umask*, *cmask*). Alone it means 1. Write
	hexadecimal with *0x*.

*decode hermon*|*s390-ri* _HEX_..., *compose hermon*|*s390-ri* _FIELD_[=_VALUE_]...
	The same for the stored bytes of Hermon's monitor block and of s390's runtime
	instrumentation control block. See *pmud.devices*(7).

*ri show* _PID_|_CORE_
	Show the runtime instrumentation control block of each thread of an s390x
	process, live or from its core file. See *pmud.devices*(7).

# COUNTING NOW

*stat* needs no profile. It counts what *--event*, *--preset* and *--metric* name, or
else the preset *basic*. With *--json*, the totals are a reply of *io.pmud.counters.Read*.

A _CGROUP_ is counted until Ctrl-C, for the time of *--for*, or while a _COMMAND_ that
follows it runs.

A _COMMAND_ alone is counted from its first instruction, with all that it starts. If an
event is mistyped, it does not run. The totals follow its output, unless *-o* _FILE_
takes them. If they are lost and _COMMAND_ succeeds, the status is 1.

For root, a running daemon does the counting. Otherwise pmuctl does, as far as
*kernel.perf_event_paranoid* allows:

[[ *level*
:< *an ordinary user counts*
|  1 or less
:  Everything.
|  2
:  User mode. pmuctl says so, and adds *:u* to the names. Clocks stay whole. An event
   that happens only in the kernel, such as *context-switches*, is *unsupported* and not 0.
|  3, as on Debian
:  Nothing, and _COMMAND_ does not run.

The kernel stops counting a process that runs a set-user-ID or set-group-ID program. The
totals are *partial* if the command's user time shows that. So are hardware events that
the daemon counts, after a *hold*. The modifier *D* has no effect on a command.

With *--repeat*, the table has each value's mean, its least and its most. SPREAD is the
standard deviation of one run, relative to the mean. A _COMMAND_ that fails is the last, and
a run that a signal cuts short is left out unless it is the first. The JSON is
*{runs, spread, elapsedNs}*, and CSV has the rows of each run.

# TESTING THE PMU

*selftest*
	Count and sample known workloads on each core PMU: page faults, instructions,
	cycles, branches, mispredictions, memory samples and branch samples. Each gets
	the result *passed*, *failed* or *skipped*, with the measured value and the
	expected range. It fails if any test does. It needs no daemon, but the right
	to open events. While pmud fills the PMU, run it under *hold*.

# OPTIONS

*--socket* _PATH_
	The daemon's socket. The default is *$PMUD_SOCKET*, and then
	_/run/pmud/io.pmud_.

*-j*, *--json*
	Print JSON. Register values are strings such as *"0x5300c0"*, and counts are
	numbers.

*--csv*
	With *read*, *watch*, *stat* and *history*: see CSV.

*-p*, *--profile* _NAME_
	With *read*, *watch* and *top*: only this profile.

*-e*, *--event* _EVENTS_, *--preset* _NAME_, *--metric* _METRIC_
	With *stat*: as the keys of *[Count]* in *pmud.profile*(5). Each may be
	repeated.

*--for* _TIME_
	With *stat*: count for this long. For this and *--level* with *topdown*, see
	*pmuctl-topdown*(1).

*-r*, *--repeat* _N_
	With *stat*: count _N_ times, up to 10,000.

*--per-cpu*
	With *read*, *watch* and *stat*: a reading for each CPU, in place of their sum.

*-i*, *--interval* _TIME_
	With *watch*: from *10ms* to *1h*. A bare number is seconds. The default is
	*1s*. Callers whom only *[Access]* admits get *100ms* or more.

*-n*, *--count* _N_
	With *watch*: stop after _N_ intervals.

*--cpu* _MODEL_
	With *check*, *list*, *encode*, *import*, *decode* and *compose*: for this
	processor, written as *GenuineIntel-6-8F*. See *CPU=* in *pmud.profile*(5).
	Nothing is then taken from this machine's PMUs or topology: see ANOTHER HOST in
	*pmud.events*(7).

*--sysfs* _DIR_
	With *check*, *list*, *encode* and *import*: read PMUs from this tree.

*--tables* _DIR_
	With the same: Intel's tables. See *pmud.events*(7).

*-h*, *--help*, *-V*, *--version*
	Show the options and examples, or the version.

# TIMES

*--since*, *--until* and *--at* take a _TIME_, in the local zone, as *journalctl* does:

[[ *5min*, *2h*, *'1d 6h'*
:< So long ago. Also *-5min*, *'5min ago'* and *now*.
|  *14:30*, *14:30:05*
:  Today.
|  *today*, *yesterday*, *'yesterday 23:00'*
:  That day, from its start unless a time follows.
|  *2024-03-09*, *'2024-03-09 14:30'*
:  Also *2024-03-09T14:30:05.25Z*. A time may end in *UTC* or an offset such as *+02:00*.
|  *@1709994600*
:  Seconds since 1970, perhaps with a fraction.

A _RANGE_ is _TIME_*..*_TIME_, such as *2h..1h*. An empty end is now.

A time in the future and a reversed range are wrong usage. So is a local time that
was skipped when the clocks went forward, or that came twice when they went back: the
message gives both offsets. A window that is no longer kept is a failure, and the
message says what is kept.

# NAMES IN OUTPUT

Control characters, and bytes that are not UTF-8, are shown as *%XX*. So is a space
that ends a name in a table of counts. A name can be given back as it was shown. If it
contains a *\**, *?* or *[*, it may then match others too: *%2A*, *%3F* and *%5B* are the
literal characters. A unit's leading dash is *%2D*.

# CSV

There is a heading, and a row for each counter and metric of each interval or run.

[[ _time_
:< When it was read, or the interval's end, as in RFC 3339.
|  _seconds_
:  The length of the interval or the run. Empty in *read*.
|  _cgroup_, _device_, _cpu_, _profile_
:  What was counted, where they apply.
|  _name_, _value_, _unit_
:  The event or the metric. A value is not a rate, and is empty if it is unknown.
|  _state_
:  One of the STATES, or *metric*.
|  _namespace_, _pod_, _container_
:  Where they are known.

A name that starts with *=*, *+*, *-* or *@* has that as *%XX*, so that a spreadsheet
takes it as text.

# STATES

*counted*
	On the hardware whenever the cgroup ran. An idle cgroup is counted.

*estimated*
	Shared the hardware with other events, so the value is scaled.

*partial*
	Some CPU or stretch of time is missing from the value.

*notScheduled*
	The cgroup ran, but the event got no counter.

*unsupported*
	This host cannot open the event. A state of a newer daemon that pmuctl or
	libpmud does not know is also shown as this, with no value.

*paused*
	*pmuctl hold* has the hardware counters.

*implausible*
	The PMU failed the self-test at start, or does not implement this event.

*saturated*
	A device counter has reached its maximum.

In *watch* the state is that of the interval. In *read* it is what is wrong now,
if anything is, and else the weakest that went into the total.

# EXAMPLES

```
pmuctl why nginx.service
pmuctl report stacks nginx.service --tree
pmuctl read nginx.service
pmuctl watch '/kubepods.slice/**' --profile pods --interval 5s
pmuctl encode --cpu GenuineIntel-6-F RS_UOPS_DISPATCHED:c=1:i=1:u
pmuctl stat --preset topdown -- make -j8
pmuctl list l3 miss
pmuctl compose perfevtsel event=0xc0 usr int en
pmuctl import cadvisor perf.json >/etc/pmud/profiles.d/cadvisor.conf
```

# COMPLETION

bash and zsh complete verbs, options, events, presets, metrics, profiles, cgroups,
units and times. They ask the daemon, for at most two seconds, or ten for events.
Without it, and for the verbs that take any cgroup, names come from the hierarchy.

# STABILITY

Verbs, options, exit statuses and the members of the JSON stay as they are, and
only new ones come. Tables, messages and abbreviations of options may change, so
scripts should use *--json*.

# ENVIRONMENT

_PMUD_SOCKET_ is the default of *--socket*. With _DEBUGINFOD_URLS_, reports and exports download
debug files: see *pmuctl-report*(1).

# EXIT STATUS

0 on success, 1 on failure, 2 on wrong usage. In *read*, *watch* and *top*, it is no
failure to match nothing or to have no access, but it is one to lose access.

*hold* and *stat* exit as _COMMAND_ does: with 128 plus the signal if it was killed,
127 if it was not found and 126 if it cannot run.

# SEE ALSO

*pmuctl-top*(1), *pmuctl-why*(1), *pmuctl-history*(1), *pmuctl-diff*(1),
*pmuctl-topdown*(1),
*pmuctl-report*(1), *pmuctl-export*(1), *pmuctl-serve*(1),
*pmud*(8), *pmud.profile*(5), *pmud.events*(7)
