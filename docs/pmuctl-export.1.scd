pmuctl-export(1)

# NAME

pmuctl-export - write samples in another tool's format, or as a page with a flame
graph, or copy the history

# SYNOPSIS

*pmuctl export* _FORMAT_ _CGROUP_ [*--since* _TIME_] [*--until* _TIME_] [_OPTION_]... *-o* _OUT_

*pmuctl export* _FORMAT_ *--input* _FILE_ [_OPTION_]... *-o* _OUT_

# DESCRIPTION

Writes the samples that pmud holds of a cgroup and its descendants, or those of a
perf.data file, as *perf*, *pprof*, *folded*, *bolt*, *autofdo* or *html*.
The format *history* has the counters too. The default profile samples stacks, and
*pmud.sampling*(5) has the other kinds. Functions are named as in *pmuctl-report*(1),
and every sample is weighted by its period.

*--event offcpu-time* picks the time blocked, which *folded* and *--for* otherwise
leave out. The kind of wait is the root frame in *folded*, such as _[lock]_, the
label _wait_ in *pprof*, and a frame above the stack in *html*.

_OUT_ gets its name only when it is whole. A failure or a kill leaves no part of
it, and leaves an older _OUT_ as it was. If the selection has nothing for the
format, pmuctl says why, writes nothing and fails.

What *pmuctl report* would warn of, such as lost samples, throttling or missing
callers, goes to standard error, if it applies to the format. *pprof* also
has it in its comments, and *html* on the page.

*perf*, *pprof*, *html* and *history* hold addresses of the kernel and of processes, so only
its owner may read such an _OUT_, even where it replaces a file that others could.
With *-o -* the mode is up to the shell. The other formats hold names, or addresses
within one binary, and follow the umask.

# OPTIONS

*-o*, *--output* _OUT_
	The file to write, or *-* for standard output. A pipe or a device is written
	as the bytes come. A symbolic link is followed.

*--input* _FILE_
	A recording as in *pmuctl-report*(1), or *-* for standard input. An export
	reads its samples more than once, so a pipe is first copied to *$TMPDIR*, or
	_/var/tmp_. If the file is damaged, its intact records are exported, and the exit
	status is 1.

*--since* _TIME_, *--until* _TIME_
	Only this window, of a cgroup or of a history. See TIMES in *pmuctl*(1). The
	*perf* format has only the samples that are still raw, and says how far back they go.

*--before* _RANGE_, *--after* _RANGE_
	With *html*: compare these two, as *pmuctl-diff*(1) does. So does a second *--input*.

*--for* _TIME_
	The next _TIME_ instead, as in *pmuctl-report*(1).

*--event* _NAME_
	Only the samples of this event.

*--binary* _FILE_
	For *bolt* and *autofdo*, the program or shared library that the profile is
	for. With *--input*, in every format, also a file to take names from.

*--json*
	Print *{format, output, samples, lost, bytes, notes}* once the file is whole. A format
	with stacks adds _unwinding_, as in *pmuctl-report*(1). Without *--json*, the last message gives
	the share of whole stacks.

# FORMATS

## perf

A perf.data file for *perf script*, *perf report*, *perf report -b*, *perf mem
report* and *perf c2c report*. It has the times of its first and last sample, for
*perf report --time 10%/3*.

For a cgroup it has every kind of sample, the names and mappings of the sampled
processes, their build-ids, and nothing of any other process. It has the path of
each cgroup whose samples it holds, and of no other, for *perf report --sort cgroup*.
*perf script -F +tod* shows the time of day. perf finds a binary by its path on
the host or in its cache, so give it a container's with *perf buildid-cache -a*
_FILE_. For a binary without a build-id perf takes whatever has its path, and a note
warns of that.

For a recording it has the same samples, in time order, uncompressed, in file mode
and in this host's byte order. Deferred call chains are joined with their samples,
so a perf that knows nothing of them shows the callers too. Copies of the stack stay as
they are, for perf to unwind. Hardware traces (AUX data) are left out. The header keeps its features, also those that pmud does not
know. A feature in the other byte order, or of more than 64 MiB, cannot be copied,
and a note counts those.

## pprof

A gzipped profile.proto with mappings, build-ids, functions and source lines.
Samples have the labels *cgroup*, *comm* and *event*, and where known *namespace*, *pod*
and *container*. *-sample_index* chooses
among these sample types:

[[ *type*
:[ *sums*
|  samples
:  Samples of every event.
|  one for each event
:  Its periods. The default is the event of the stack samples.
|  latency
:  Each load's cycles, times its period.
|  mispredictions
:  Mispredicted branches in the branch stacks, attributed to the branch.
|  weighted_mispredictions
:  The same, each times its sample's period.

A type that was not recorded is absent. A location has its inlined functions, each with
its file and line. A comment gives the share of whole stacks.

An event's type is its name with an underscore for whatever is not a letter or a
digit, as Parca and Pyroscope need it: *cpu_clock* for *cpu-clock*, and *cycles_u*
for *cycles:u*. If that name is taken, the event's number follows. The label *event*
has the name as it is.

*latency* and *weighted_mispredictions* are of the first event that has any, with
its counterparts on other kinds of core. The unit of *samples* is *count* for one
event and *sample* for several, since Parca multiplies a count of samples by the
period of the default type.

The duration includes idle time. For a cgroup it is the time that was asked for, as
far back as samples are kept. For a recording it runs from the first record of any
kind to the last, such as from the program's start to its exit.

## folded

A line for each stack, for flamegraph.pl and similar tools: the frames from the
outermost in, joined by semicolons, and the sum of the periods. The sums are
those of *pmuctl report stacks*. Inlined functions are frames too. A stripped function is
*[*_FILE_*+*_START_*]*, and any other frame without a name *[*_FILE_*]*, or
*[unknown]*. It has the same events as that report, such as those of a cgroup's
*[Stacks]*, unless *--event* names another.

## bolt

The pre-aggregated profile that *perf2bolt -pa* reads: taken branches with their
mispredictions, and the fall-through ranges between them.

Samples of every process that ran *--binary* are added up, wherever it was
mapped and whatever it was called. It is identified by its build-id, and another build
is refused. Where there is no build-id, the file's name decides, and a note says
so. The kernel cannot be the binary.

The branch stacks must hold every kind of branch, as with *Filter=any* or
*perf record -j any*. Of several such events, one is taken as in *pmuctl report
branches*. A sample counts as its period divided by the mean period, so
that with a fixed period the counts are plain counts. A branch that was seen never
counts as 0.

## autofdo

The same counts, as *llvm-profgen --unsymbolized-profile* reads them.

## html

One page that needs no other file and makes no request. It has a flame graph for
each event, memory levels and latencies, contended cache lines, mispredicted
branches, and what the samples were made from. It follows the browser's light or
dark scheme.

A click on a frame zooms in, and *Escape* zooms out. The arrow keys move among the
frames. */* goes to the search, which takes part of a name, or a regular
expression between slashes, and gives the share of the stacks that match.

The timeline has a lane for the samples, and for up to 10 events and metrics of the
history, of any of the 12 busiest cgroups. Estimates, missing values and gaps have their
own shades. Drag over it, or use the arrow keys and *Shift*, and the flame graph and its
functions are of that range. A range covers whole windows of the history. Times are in
the browser's zone.

A differential flame graph compares the two sides of *--before* and *--after*, each with
its timeline, or a range with the rest of the page's time. A frame is as wide as its two
shares together. It is red if its share grew and blue if it shrank, by the test of
*pmuctl-diff*(1), and otherwise grey. The page's other sections are of the whole time of
the later side.

The page keeps the 50,000 widest frames at most, 50 rows of each table, 10 cache
lines, and tables of functions for 8 events.

## history

The counters and samples of those cgroups and that window, with the names of their
functions, in one file of at most 512 MiB. The default is all that is kept. *history*,
*top*, *report*, *diff*, *why* and *export* take it as *--input*, on any machine and with
no daemon. A _CGROUP_, *--since* and *--until* then choose within it. A tenant's file has
only what the tenant may see.

# NAMES

In *pprof*, *folded* and *html*, control characters and bytes that are not UTF-8
are written as *%XX*, and a cgroup is named as in *pmuctl read*. *folded* also
escapes a semicolon, and a space that would make the end of a name read as a
weight. *perf* keeps names as they are, and *bolt*
and *autofdo* have none.

# EXIT STATUS

0 if _OUT_ is whole and holds all that was selected, 1 on failure, and 2 on wrong
usage.

# EXAMPLES

The incident was ten minutes ago:

```
pmuctl export perf postgresql.service --since 15min -o incident.data
perf report -i incident.data
```

Which loads are slow, in which cgroup:

```
pmuctl export pprof '/system.slice/*' -o system.pb.gz
go tool pprof -top -sample_index=latency -tagroot=cgroup system.pb.gz
```

A page from a recording:

```
perf record -g -o - ./server | pmuctl export html --input - -o server.html
```

# SEE ALSO

*pmuctl*(1), *pmuctl-report*(1), *pmud.profile*(5), *perf-report*(1)

The methods are *io.pmud.exports.Export* and *io.pmud.history.Export*.
