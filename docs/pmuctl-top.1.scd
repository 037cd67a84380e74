pmuctl-top(1)

# NAME

pmuctl-top - show the busiest cgroups, live or as they were

# SYNOPSIS

*pmuctl top* [_OPTION_]... [_CGROUP_]

# DESCRIPTION

Shows a row for each counted cgroup, with a short history, the rates of its
events and its metrics. _CGROUP_ is as in *pmuctl*(1). A cgroup's
values include its descendants.

```
pmud  16:34:02  rates over 1.01 s  6 cgroups of profile shop
                                                       faults_ context-   page-
CGROUP                               HISTORY cpu-clock▼ per_ms switches  faults
/shop.slice
├─batch.slice
│ ├─compress-logs.service        ▅▁▃▇█▇▇▇█▇▆     21.2%   0.348     77.6    73.6
│ ├─checksum.service             ▆▆█▆▇▇▆▇▆▇▆      5.6%    7.00     39.8     394
│ └─reindex.service              ▂█▁▇▇▁▇▆▃▇▃      0.9%     159     7.96   1.50k
├─loadtest.service               ▇█▆▅▅█▆▆▆▆▇     14.6%    58.3      134   8.50k
├─web.service                    ▇▇▆▅▅█▆▆▅▅▆      1.5%   0.886     99.5    12.9
└─cron.service                   ▁▁▁▁▁▁▁▁▁▁▁      0.0%       -        0       0
? help  q quit  Enter open  y why  / filter  <> sort  t list  p pause
```

One profile shows at a time. The devices of a profile, such as memory
controllers and RDMA ports, have a tab of their own, as has each running *pmuctl stat*.
The columns are the profile's first event, its metrics, and its other events.
Those that do not fit come into view as the sort moves to them.

Under the rows stand the selected cgroup's whole path and, if one of its values
is not exact, why. The selection follows its cgroup as the order changes, except
on the first line.

In the tree, a cgroup that is not counted itself has no values, and is sorted
by its highest descendant. A removed cgroup is marked *(gone)* for its last
interval. A restarted service keeps its row and its history.

# OPTIONS

*-p*, *--profile* _NAME_
	Only this profile.

*-i*, *--interval* _TIME_
	From 10ms to 1h. The default is 1s.

*--sort* _NAME_
	An event, a metric, or *name*. It starts on the first profile that has that
	column. The default is the first event, or for devices the first that has a
	unit, such as bytes.

*-n*, *--count* _N_
	End after _N_ intervals.

*--at* _TIME_, *--input* _FILE_
	Show the history, or a file of *pmuctl export history*. See THE PAST.

# KEYS

[[ *Up*, *Down*, *PgUp*, *PgDn*, *Home*, *End*
:< Select, or scroll. Also *k*, *j*, *g* and *G*.
|  *Left*, *Right*
:  Sort by the next column, and draw its history. The names are the leftmost.
   Also *<*, *>*, *h* and *l*.
|  *r*
:  Reverse the order. Unknown values stay last.
|  *t*
:  Tree, or list.
|  *-*, *+*
:  Fold, or unfold, a branch of the tree.
|  */*
:  Filter. *Enter* keeps it, and *Esc* clears it.
|  *Tab*, *Shift-Tab*
:  The next profile, or the one before.
|  *Enter*
:  Open the cgroup or the device.
|  *y*
:  Say why the cgroup is slow.
|  *p*, *Space*
:  Pause. The other keys go on working, and the history gets a gap.
|  *[* *]*, *{* *}*, *(* *)*
:  In the past: back or forward by one interval, five minutes or an hour.
|  *?*, *F1*
:  Help.
|  *Ctrl-L*
:  Draw the screen afresh.
|  *q*
:  Go back, or quit.

A filter is up to 255 bytes of words that must all be in the path or in the pod's or
container's name, in either case.
A word may be a glob, and *!*_WORD_ must not be there: *kubepods !besteffort*.

# VALUES

[[ *1.23M*
:< A rate per second, or a metric over the interval.
|  *12.5%*
:  Of a time, such as cpu-clock: the share of one CPU. For run-delay, 200% means that
   two tasks were waiting, on average.
|  *~1.23M*
:  _estimated_: the event shared the hardware, and was scaled. A metric has the
   mark if any event of its row has; top derives no other state.
|  *>1.23M*
:  _partial_: some CPU or some time is missing.
|  *-*
:  Unknown. For a metric, an input is missing or a divisor is 0.
|  *unsupported* and the like
:  There is no value, and this is the state. See STATES in *pmuctl*(1).
|  *?*
:  pmud is not answering.

The history has a block for each of up to 40 intervals, the newest at the right,
on a scale from 0 to that row's own peak. A dot is an interval that was neither
counted nor estimated.

If pmud stops, or an interval is two seconds late, the first line says so and
every value becomes *?*. top connects again by itself, and keeps the sort, the
filter and the history. If any of the user's access is withdrawn, top says so and
ends.

# ONE CGROUP

*Enter* opens an overview of the cgroup's hottest functions, memory levels and
mispredictions. *Tab*, *Left*, *Right* and *1* to *6* lead to a page for each, with up to
100 rows and the report's notes, and to its counters in every profile, with the
reason for each state. The last page is the answer of *pmuctl-why*(1), which *y* asks
for again. A device has only counters.

The samples are those of the last minute, and *w* changes that to five minutes,
all that pmud has stored, or ten seconds. They are fetched again after five seconds.
The default profile gives the functions. The rest needs *[Memory]* and *[Branches]*
in a profile: see *pmud.sampling*(5). Where one cannot run, its place says why.
Without *[Stacks]*, the functions come from the other samples; of memory samples,
from the loads alone. The tables are explained in *pmuctl-report*(1).

# THE PAST

With *--at*, the screen shows the recorded interval that _TIME_ is in, and its first
line says PAST and when that ended. See TIMES in *pmuctl*(1). *--input* alone starts at
the file's end. *--interval* adds the recorded intervals up to that length.

The keys move over gaps, and stop at the ends of what is kept. If _TIME_ itself is in
a gap, top names the nearest recorded times, and fails. A cgroup's samples end at the
time that is shown, and their titles give their real bounds. With *--count*, top prints
so many intervals from _TIME_ on, as it does without a terminal.

# WITHOUT A TERMINAL

If standard input or output is no terminal, or *TERM* cannot move its cursor, top
prints one interval, or *--count* of them, as plain tables: every profile and
column, sorted, with the whole name last. Each reason is printed once. With *--json* it
prints the replies of *io.pmud.counters.Watch*, unsorted, a line for each.

```
pmuctl top --profile default --sort page-faults | head
```

# ENVIRONMENT

*NO_COLOR*
	If not empty, no colour is used. Colour says nothing that the text does not.

*LC_ALL*, *LC_CTYPE*, *LANG*
	Unless the locale is UTF-8, lines and blocks are drawn in ASCII, a gap as *?*
	and a cut as *\**. A character that the locale lacks is shown as *%XX*, as a
	control character always is.

# EXIT STATUS

0 after *q* or *--count*, 1 if pmud cannot be reached at the start, refuses, or
withdraws access, and 2 on wrong usage. A signal that ends top does so after the
terminal is restored.

# SEE ALSO

*pmuctl*(1), *pmuctl-report*(1), *pmud.profile*(5), *pmud.sampling*(5)
