pmuctl-diff(1)

# NAME

pmuctl-diff - show what changed between two times, or two files

# SYNOPSIS

*pmuctl diff* _KIND_ _CGROUP_ *--before* _RANGE_ *--after* _RANGE_

*pmuctl diff* _KIND_ [_CGROUP_] *--input* _FILE_ *--input* _FILE_

# DESCRIPTION

_KIND_ is *counters*, *stacks*, *offcpu*, *memory* or *branches*. diff lists only what changed by
more than chance can explain, the largest change first. The two sides may differ in
length. *counters* needs no _CGROUP_, and then compares all.

For a differential flame graph, give the same options to *pmuctl export html*.

# OPTIONS

*--before* _RANGE_, *--after* _RANGE_
	The two sides, such as *2h..1h* and *10min..*. See TIMES in *pmuctl*(1). Each
	grows to the bounds of what is kept, which the output gives. A note says if they
	then overlap.

*--input* _FILE_
	A perf.data file, or one of *pmuctl export history*. Of two, the first is the
	earlier side, and ranges are optional. With one, both ranges are in it.

*-e*, *--event* _NAME_
	Only the samples of this event. With *counters*, only this event or metric, and
	it may be repeated.

*-p*, *--profile* _NAME_
	With *counters*: only this profile.

*--limit* _N_
	At most _N_ rows in each table. The default is 10, or 30 for *counters*, and for
	JSON all.

# SAMPLES

The first sentence says whether there is more work in all: events per second, or for
a clock the share of one CPU. The tables then say where its make-up changed.

[[ *stacks*
:< Functions, and functions with all that they call.
|  *offcpu*
:  The same, the kinds of wait, and where the program waited. Rates are of one thread.
|  *memory*
:  Functions, levels, latencies, TLB results, contention and mappings, of the
   loads if there are any.
|  *branches*
:  Functions by their samples, their mispredictions and their taken branches.

BEFORE and AFTER are shares of that side's events, and POINTS is their difference.
The rates beside them tell more work from a larger share. With *->* the rate changed.
With *~=* it did not beyond noise, so the share moved only because others did. Such
rows come last. *?>* marks rates that are twofold apart, from too few samples to be sure.
If the work grew evenly, no share changes. So a last table lists the
other functions whose rate moved as that of all did.

## Matching

A function is matched by its name, without what a build adds: suffixes such as
*.isra.0*, *.part.1*, *.cold* and *.llvm.123*, Rust's hashes, symbol versions, the
numbers of Java's lambdas, and V8's tiers and lines. Its file only tells apart functions
of one name, and is taken without its directory and version, so a program may be
renamed. Stripped functions are matched by address if both sides have the same build,
and are otherwise added up by file.

## Noise

A row is listed if a G-test rejects that its share stayed the same. The level is
1 in 1,000, divided by the number of rows, so two profiles of one steady workload give
any row at most once in 1,000 comparisons. Samples with unequal periods count as fewer,
and so does a branch stack, which counts as one observation. A change of under 0.1
points, or of under a tenth in the odds, is left out however sure it is.

The last line says from what share a new function would be listed. To see less, take
longer ranges or a higher *Frequency=*. The test covers sampling alone: a workload that
was really different in the two ranges has changed, whatever the cause.

# COUNTERS

Each side is summed into about 32 steps at most. An event's rate, or a metric, is listed
if its mean moved by 5% or more, and by more than its steps vary. That is Welch's t-test
at the level of 1 in 100, divided by the number of series, with an allowance for steps
that follow each other's lead. Only steps that are _counted_ or _estimated_ are used.
A series with fewer than three on a side cannot be judged, and is listed apart. So is
a burst, which fails the test although it triples the mean.

The rank is the relative change times the cgroup's part of that event, so a busy cgroup
comes before one that is all but idle. A cgroup that only one side has is _absent_ on the
other. Where each side has just one cgroup, they are compared whatever their names.

# JSON

_before_ and _after_ describe the sides: _fromNs_, _toNs_ and _durationNs_, and for
samples _name_, _event_, _unit_, _samples_, _events_ and _rate_. _omitted_ and _notes_ are
as in *pmuctl-report*(1).

For samples, _symbols_ has *{symbol, file, before, after}* for each function whose share
changed, in shares from 0 to 1. _beforeRate_ and _afterRate_ are its events per second,
and _work_ is *more*, *less* or *same*, or null if rates cannot be compared. _work_ at the
top says the same of all. _detectable_ is the share from which a new function is listed.
The other tables are _rates_, _totals_, _sites_, _mispredictions_ and _branches_, and with
_name_ in place of the function _waits_, _levels_, _latency_, _tlb_, _contended_ and _mappings_.

For counters, _counters_ and _unsure_ have _profile_, _cgroup_ or _device_, _event_ or
_metric_, _unit_, _before_, _after_, _beforeState_ and _afterState_. An event's value is per
second. _unchanged_ is the number of the other series.

# EXIT STATUS

0 whether or not anything changed, 1 on failure or if a file is damaged, and 2 on wrong
usage.

# EXAMPLES

The deploy was at 14:30:

```
pmuctl diff stacks nginx.service --before 14:00..14:25 --after 14:35..15:00
```

Two recordings, from any machines:

```
pmuctl diff memory --input old.data --input new.data
```

# SEE ALSO

*pmuctl*(1), *pmuctl-history*(1), *pmuctl-report*(1), *pmuctl-export*(1)
