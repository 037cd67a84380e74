pmuctl-history(1)

# NAME

pmuctl-history - draw counters and metrics over time

# SYNOPSIS

*pmuctl history* [_OPTION_]... [_CGROUP_ | _DEVICE_]

# DESCRIPTION

Draws a small chart of each event and metric that pmud has recorded, with its mean
and its peak. _CGROUP_ is as in *pmuctl*(1), and also finds cgroups that have been
removed, and those of earlier boots. A restarted service keeps its charts.

Up to four cgroups get a table each, with all their events. Of more, the busiest
are shown, by each profile's first event or by those of *--event*.

The default is the last hour. If the cgroup has nothing in that, or with *--input*,
it is all that is kept.

# OPTIONS

*--since* _TIME_, *--until* _TIME_
	The window. See TIMES in *pmuctl*(1). It takes in every interval that it
	overlaps, and the first line says the real bounds.

*--step* _SPAN_
	Add intervals up to this length, such as *5min*. Metrics are computed from the
	sums. The default for charts is a round step that fits the screen, and otherwise
	the intervals as they are kept.

*-e*, *--event* _NAME_
	Only this event or metric. It may be repeated. One or two charts are drawn higher.

*-p*, *--profile* _NAME_
	Only this profile.

*--limit* _N_
	At most _N_ cgroups in a table of charts. The default is 20.

*--input* _FILE_
	Read a file of *pmuctl export history*, in place of the daemon.

*--csv*
	A row for each interval and value. See CSV in *pmuctl*(1).

*--json*
	Print *{intervals, notes}*. Each interval is like a reply of
	*io.pmud.counters.Watch*: it runs from _fromNs_ to _timeNs_, of which _elapsedNs_
	was recorded. A gap has no interval.

# CHARTS

An event is drawn as its rate per second, and a clock as the share of one CPU. Each
chart has its own scale, from 0 to its peak, and only 0 gets the lowest bar. PEAK is
that of the columns, so a longer step gives a lower one.

[[ *·*
:< A gap: pmud was not running, or none of the cgroups that were asked for existed.
   The lines below the charts give the times.
|  a blank
:  This cgroup did not exist, or the event was in no profile.
|  *?*
:  There is no value. The event got no counter, or a metric lacks an input.
|  *~* below a bar
:  _estimated_, or made from only some of the column's intervals. A chart that is
   estimated throughout has the mark before its figures instead.
|  *>* below a bar
:  _partial_: the true value is at least that.

The width is that of the terminal, or *$COLUMNS*. Under 60 columns, each chart stands
below its name. Unless the locale is UTF-8, the bars are *\_.,-=+\*#* and a gap is a
blank.

# EXIT STATUS

0 on success, also if nothing matches or the window is a gap, which a message then
says. 1 on failure, and if the window is no longer kept. 2 on wrong usage.

# EXAMPLES

```
pmuctl history nginx.service --since 'yesterday 22:00' --until 06:00
pmuctl history '/system.slice/*' --since 2d --event page-faults
pmuctl history nginx.service --since 7d --step 1h --csv >week.csv
```

# SEE ALSO

*pmuctl*(1), *pmuctl-diff*(1), *pmuctl-top*(1), *pmuctl-export*(1), *pmud.conf*(5)

The method is *io.pmud.history.Query*.
