pmuctl-why(1)

# NAME

pmuctl-why - say why a cgroup is slow, and who is to blame

# SYNOPSIS

*pmuctl why* _CGROUP_ [*--since* _TIME_] [*--until* _TIME_] [*--input* _FILE_]

*pmuctl why* _CGROUP_ *--for* _SPAN_

# DESCRIPTION

Splits the time of a cgroup's tasks into five states, compares each with the
cgroup's own past, and prints up to five findings, largest first. Each has its
figures and the command that shows more. It ends with what could not be measured.
It needs the default profile, or any with *cpu-clock* and *run-delay*, and no PMU.

_CGROUP_ must match one path, one pod or one container's name. The figures include its
descendants, and every cgroup that had the path or the name in the window.

[[ *running*
:< On a CPU.
|  *waiting*
:  Ready to run, but without a CPU.
|  *throttled*
:  Ready to run, but out of CPU quota.
|  *stolen*
:  On a virtual CPU that the hypervisor had taken away.
|  *blocked*
:  Asleep for storage, for a lock or for memory.

Their sum over all threads is the cgroup's _busy time_, and every share is of that.
Any other sleep, as for a socket, a timer or a condition variable, is idle time and
is in none of them. So a service that waits for another's answer shows nothing: ask
about the other.

# OPTIONS

*--since* _TIME_, *--until* _TIME_
	A window in the history; see *pmuctl*(1) for _TIME_. It is made of whole
	intervals, and the answer gives its real bounds. The default is the last minute,
	or the minute before *--until*. If the history has nothing of the cgroup, the
	default is *--for 5s*.

*--for* _SPAN_
	Measure the time to come. Ctrl-C ends that sooner. For root, the cgroup need
	not be in any profile.

*--input* _FILE_
	Read a file that *pmuctl export history* wrote.

# FINDINGS

[[ *cause*
:< *the time that it accounts for*
|  otherCGroup
:  Waiting while that cgroup had the CPU. The root cgroup stands for kernel threads.
   No cgroup is named if none matters by itself, nor ever to a tenant.
|  ownThreads
:  Waiting while the cgroup itself, or a descendant, had the CPU.
|  quota
:  Throttled, by its own _cpu.max_ or an ancestor's.
|  steal
:  Stolen.
|  io, lock, memory
:  Blocked. For a Go program, _lock_ may be running in the code for a contended mutex,
   as the *[Stacks]* samples show it. A goroutine's waiting is not seen.
|  pipeline
:  Running that a fall in IPC has added. It needs *cycles* and *instructions*.
|  moreWork
:  Running beyond what is usual, or else what one function has gained. What the kernel
   runs for a new _io_, _lock_ or _memory_ finding, as in fsync(), is left out. That takes
   *[Stacks]* samples. A tenant sees no kernel function, so there all of the kernel is left out.

The past is the hour before the window, or four times the window if that is longer,
from when the cgroup first ran. It is cut into stretches of about the window's length,
and at least five if it has so many intervals. What is usual is their median.

Every finding accounts for at least 2% of the window and 10% of the busy time.
Every host has some waiting behind the root cgroup, behind many small neighbours, and
among a cgroup's own threads, so those need 10% of the window and 25% of the busy time.
A wait is new if its share is 10 points above the usual. One that is not new needs 25%,
or 50% for _ownThreads_, _io_ and _lock_, and is left out if anything is new. With a past
that is shorter than the window, 15% is enough. Running must be 25% above the usual, and
cycles for each instruction 15%. A rise must also exceed three times the stretches' spread.

A function is named if its share of the *[Stacks]* samples has grown by more than
sampling can explain, as in *pmuctl-diff*(1). The chance of a wrong name is 0.1%, or 2%
if the counters have already shown more work. For *io*, *lock* and *memory*, it is the one
that waited longest, if samples of *[OffCPU]* account for half of the finding's time.

If IPC has fallen, or an event with _miss_ in its name has risen by half for each
instruction, that is set against every other counted cgroup's use of CPUs, interval by
interval. Up to three with a correlation of 0.7 or more are named as _suspects_. A
suspect may only share the cause, such as a burst of requests.

# JSON

[[ *member*
:< *holds*
|  cgroup, fromNs, toNs
:  The path, and the window's real bounds.
|  elapsedNs, pastNs
:  How much of the window was measured, and how much past there was.
|  states
:  For each: _state_, _ns_, _share_, and _rate_ and _usualRate_ in CPUs. What is not known is null.
|  blocked
:  The same for the parts of that state: _io_, _lock_ and _memory_.
|  findings
:  For each: _cause_, _share_ and _usualShare_ from 0 to 1, _ns_, _text_, _command_, and
   _cgroup_ and _symbol_ or null. It is empty if nothing stands out.
|  suspects
:  For each: _cgroup_ and _correlation_.
|  summary, notes
:  A sentence on the whole, and one for each thing that was not measured.

# EXAMPLES

```
pmuctl why redis.service
pmuctl why redis.service --for 10s --json
```

# EXIT STATUS

0 whether or not anything was found, 1 if there is no answer, and 2 on wrong usage.

# SEE ALSO

*pmuctl*(1), *pmuctl-top*(1), *pmuctl-diff*(1), *pmuctl-topdown*(1), *pmud.events*(7)

_/usr/share/doc/pmud/waiting.md_ says how waits are measured.
