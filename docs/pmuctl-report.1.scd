pmuctl-report(1)

# NAME

pmuctl-report - show hot functions, waits, slow loads and mispredicted branches

# SYNOPSIS

*pmuctl report* *memory*|*branches*|*stacks*|*offcpu* _CGROUP_ [*--since* _TIME_] [*--until* _TIME_]

*pmuctl report* *memory*|*branches*|*stacks*|*offcpu* *--input* _FILE_ [*--binary* _FILE_]

*pmuctl dump* _FILE_

*pmuctl decode* *data-src*|*branch* _HEX_

*pmuctl compose* *data-src*|*branch* _FIELD_=_VALUE_...

# DESCRIPTION

*report* sums up the samples that *pmud*(8) holds for a cgroup, or those of a
perf.data file, as tables or with *--json*. A _FILE_ of *-* is the standard
input.

[[ *report*
:< *answers*
:< *a file for it comes from*
|  stacks
:  Where does the time go? With *--tree*, who calls whom?
:  perf record -g
|  offcpu
:  Where is it blocked, and on what?
:  pmuctl export history
|  memory
:  Which loads are slow? Which cache lines bounce between cores?
:  perf mem record
|  branches
:  Which branches miss? Which blocks take the cycles?
:  perf record -b

The default profile samples stacks. For the others, use *--for*, or a section of
*pmud.sampling*(5).

Every share is weighted by period: _events_ is the sum of the samples' periods. That
is an estimate, and a rough one with fewer than 100 samples. The periods of
*cpu-clock* and *task-clock* are nanoseconds, so tables give CPU time for those.

Periods of different events, or of loads and stores, are never added up or divided.
One event on two kinds of core counts as one. The daemon scales the periods of a
multiplexed sampler, and a note says so. Those in a file of *perf*'s are as recorded.

What the hardware did not report is blank in a table, and null or absent in JSON.

# OPTIONS

*--since* _TIME_, *--until* _TIME_
	Only this window, such as *5min* or *03:00*: see TIMES in *pmuctl*(1). The report
	gives its real bounds. It may be any time that is kept, or a part of a file from
	*pmuctl export history*, which *--input* takes too, with or without a _CGROUP_.

*--for* _TIME_
	Sample the _CGROUP_ for the next _TIME_, at 997 Hz, whether or not a profile does. Ctrl-C ends that
	sooner. *--event* then chooses what to sample. For root only.

*--event* _NAME_
	Only this event. Unless one has that very name, *cycles* also means
	*cycles:ppp* and *cpu_core/cycles/*. Without it, a report on a file takes
	the event that suits it best, and a note names the others: for *branches* one
	with branch stacks, and for *stacks* one with callers, of which it prefers one
	with neither branches nor data addresses. *memory* takes all that have data
	addresses, and gives each its own tables. An event without samples is
	ignored. Among equals it is the first in the file, with loads before stores.

*--limit* _N_
	At most _N_ rows in each table. The default is 10, and for JSON 10,000
	functions, 32 accesses to a cache line and 1,000 rows elsewhere. Totals
	always cover every sample.

*--by* *cgroup*|*process*|*thread*
	Also show which of these own the samples, and each function. See *OWNERS*.

*--tree*
	With *stacks* and *offcpu*: also show who called whom. See *CALL TREES*.

*--binary* _FILE_
	Take symbols from _FILE_ wherever its build-id was recorded, or where its
	name was and no build-id.

Tables leave out long template arguments, and shorten names to fit the terminal
or *COLUMNS*, and otherwise to 80 columns. JSON has them whole.

# OWNERS

*--by* goes with every kind of report. It adds a table of the owners, and one
that lists them below each function: by its own samples, and for *stacks* also
with all that it called. Every share is of the whole report, so a function's
owners add up to the function. The other tables and the call trees stay whole.

A sample belongs to the cgroup that its thread ran in, and not to that one's
ancestors. A file has cgroups only from *perf record --all-cgroups*; without
them, *--by cgroup* fails.

A process that reuses a PID is a new owner, and so is one that has executed
another program. The second with an ID is shown as *1234#2*. Each has its name
as of its last sample. In the daemon's samples, two threads of one process that
had the same TID are one owner, and a thread has only its latest name.

*--limit* is also the most owners of one function. In JSON the default is 10,
for at most 1,000 functions.

# WHOLE AND CUT STACKS

A stack is whole if it reaches the entry point of its thread. A cut one lacks its
outer callers, whose totals are then too low. The summary gives the share of whole
stacks, and below 95% calls the totals lower bounds. It counts the others by their
reason:

[[ *reason*
:[ *the stack is cut because*
|  noUnwindInfo
:  Code has neither an unwind table nor a frame pointer.
|  unsupportedRule
:  A rule is an expression, or needs a register, that pmud cannot follow.
|  tableNotLoaded
:  The daemon had not made a file's table in time.
|  tableTooLarge
:  A file's table is over the limit of size or of time.
|  tableDamaged
:  A file's table cannot be read.
|  fileNotFound
:  A program or library is gone, or is another build.
|  copyTooShort
:  The callers are outside the sample's copy of the stack. *--call-graph dwarf,32768* copies more.
|  stackUnreadable
:  The stack was swapped out, or its process was exiting.
|  tooDeep
:  It has over 1,024 frames, or for frame pointers *kernel.perf_event_max_stack*.
|  notMapped
:  A return address is in no known code.
|  noUserStack
:  The sample has none, or is a copy from a 32-bit process or another processor.
|  noFramePointer
:  A chain that pmud did not unwind ends before an entry point.
|  lbrLostCallers
:  An LBR call stack does.

A chain of frame pointers can be whole and still lack the direct caller of a
function that has none. Every chain ends before an address that is in no code.

With debug information, stacks have the functions that were inlined. Such a
function has a total, which includes its calls that were not inlined, and is marked
*(inlined)* if it had no other. The table of functions gives a sample to the
function whose machine code ran, as *perf report* does. The call trees and the
exports give it to the innermost frame.

# CALL TREES

*--tree* adds two trees. The first leads from the outermost functions to those
that they called, like *perf report --children*. The second leads from the
sampled functions to their nearest 8 callers, like *perf report --no-children*.
Every share is of the whole report.

```
   TOTAL   SELF  FOLDED  FUNCTION
  100.0%           0.3%  main
   79.7%   4.7%          ├ parse (recursive)
   75.0%  75.0%          │ └ next_token
   20.0%  20.0%          └ print
```

A function's TOTAL on a path is its SELF, its FOLDED and the TOTALs of the
functions directly below it. FOLDED is the share of the branches that are left
out: those with less than 0.5%, and the smallest once a tree has as many paths
as *--limit* allows, or 1,000 functions.

Recursion counts once. Where a stack repeats a function, or a cycle of up to 16,
the repeats are merged and marked as recursive. Consecutive frames of one file that
are in no function are merged too.

A tree fits the terminal, or else 80 columns. If it is too deep for that, a
function without siblings gets a *↓* and no further indentation, and where that
is not enough, its depth in brackets.

# REPORTS IN JSON

## Every report

_report_, _name_, _cpu_
	The kind, the file or cgroup, and the processor.

_samples_, _events_, _lost_
	_lost_ counts the samples that the kernel or the recorder dropped.

_sources_
	What the report was made from: _event_, _samples_, _events_, _precise_, and
	_fallback_ if the event was sampled in place of the requested one. _unit_ is
	*ns* for a clock, whose _events_ are nanoseconds in every table.

_symbols_
	_symbol_, _file_, _samples_ and _events_ for the function of each sample's
	instruction, with the most events first. A stripped function has a null _symbol_,
	and the address of its _start_ in the file, which tables show as _FILE_*+*_START_.
	The addresses of a file that are in no function share one row with neither. If
	several builds ran at one path, _build_ numbers them from 1. A row with _start_
	or _build_ has the file's _buildId_.

_by_, _owners_
	With *--by*. An owner is a _cgroup_, or a _pid_ with its _comm_, the _tid_ of
	a thread, and an _instance_ that numbers those with the same ID from 1. It has
	none of these if the samples do not name it. _owners_ has the _samples_ and
	_events_ of each, for the same samples as _symbols_. Each row of _symbols_ and
	_totals_ has _owners_ too, with the row's figures for each, and
	_omittedOwners_ if the limit cut some.

_omitted_
	The _rows_ that the limit cut from each _table_.

_notes_, _damage_
	Sentences for the reader, such as why a file has no symbols.

An instruction is an object of _symbol_, _symbolOffset_, _file_, _offset_ (into
the file), _address_ (as *objdump* shows it, or as sampled if no file backs it),
_source_ and _line_. The first 100 rows of a table get source lines.

## memory

Each event and operation has its own tables. The report's own, with its _events_
and _symbols_, are those of the loads if there are any. Only _samples_,
_sources_ and _levels_ cover the stores too. Rows have _samples_, _events_, and
_meanLatency_ in cycles.

_scope_
	What the tables are of: _operation_, _event_ and _samples_. With _minLatency_,
	faster loads were not sampled, and are in no share. With _missesOnly_, as from
	AMD's IBS, every latency is that of the loads that missed L1. Intel's processors
	time a random few of the loads, so their _events_ give shares and not a count.

_others_
	The stores, and any further event: each with its _scope_, _events_, _symbols_,
	_omitted_, and the members from _levels_ to _mappings_. Past 32 sets of tables,
	a note counts the samples that are left out.

_levels_
	By _operation_ and _level_: L0, L1, LFB, L2, L2 MHB, L3, L4, memory-side
	cache, any cache, remote cache, local DRAM, remote DRAM, PMEM, CXL, I/O or
	uncached, or L1, L2 or L3 miss where no more is known. Each sample is in one.
	The shares of each operation add up to 100%.

_latency_
	Null for stores, since nothing waits for one. Otherwise _mean_, _min_, _p50_, _p90_, _p99_, _max_, and a
	_histogram_ by powers of two. The percentiles are exact, unless a note says that the history has merged latencies.

_tlb_
	By _result_. A hit by the page walker is a miss.

_locked_, _contended_
	Locked accesses, and those that found their line modified in another cache
	(HITM) or got it from a peer. _share_ is of all the accesses in _scope_. Null
	where the processor cannot tell: Zen 3 cannot report HITM, and a note says so.

_instructions_
	Each _code_, by its share of all latency (_latencyShare_), or by events if
	_latency_ is null.

_mappings_
	Where the data lies, by the kernel's names: anonymous memory is _//anon_, or
	_/dev/zero_ if it is shared. See *LIMITS*.

_cacheLines_
	Contended 64-byte lines, with the samples of _loads_ and _stores_, _threads_,
	and the same for their _accesses_ by _offset_, thread and _code_. _events_,
	_meanLatency_, _hitm_ (which includes _remoteHitm_), _peer_ and
	_contendedEvents_ are of the loads. _storeEvents_, _contendedStores_ and
	_contendedStoreEvents_ are of the stores, which report HITM from Sapphire
	Rapids on. Lines that only stores found contended come last. The limit keeps
	the accesses with the largest share of a line's loads, stores or contention. A
	line in a shared mapping is one line in all processes.

## branches

_count_ is of branch records, and in _events_ each has the period of its sample.
Only taken branches are recorded, so _mispredictRate_ is of those.

_branches_
	The totals: _mispredicted_, _mispredictedEvents_, _mispredictRate_,
	_meanCycles_, _inTransaction_ and _aborted_.

_edges_, _mispredictions_, _aborts_
	The same for each pair of _from_ and _to_, with its _type_, ordered by all,
	by mispredicted and by aborting events.

_blocks_
	From a branch's target (_start_) to the next taken branch (_end_), with
	_meanCycles_ and _cycleShare_. They need cycle counts and the filter *any*.

_types_
	The totals by _type_, such as cond, call, ind_call or ret.

## stacks

_symbols_ also has _totalSamples_ and _totalEvents_, which include all that the
function called, and count a recursive stack once. _totals_ is ordered by them.
A row has _inlined_ if the function was seen only inlined.

_unwinding_
	Absent without call chains. _whole_ is the number of samples with a whole stack,
	and _wholeShare_ their share, from 0 to 1. _cut_ has each _reason_, with its
	_samples_ and a _text_ for the reader.

_tree_, _callers_
	With *--tree*. Their _nodes_ are listed depth first, each with its _depth_
	from 0, _symbol_, _file_, _totalSamples_, _totalEvents_, and _recursive_ if it
	is. Those of _tree_ also have their own _samples_ and _events_. _folded_ has
	the number of _functions_, the _samples_ and the _events_ that are left out
	directly below a node, or at depth 0 of a tree.

## offcpu

As *stacks*, from the samples of *[OffCPU]*. All _events_ are nanoseconds blocked,
summed over threads, idle ones included.

_waits_
	Each _kind_ of wait, with its _samples_ and _events_.

_sites_
	The same for each _symbol_ that asked for a wait: the innermost function outside
	the kernel, the C and C++ libraries, and the runtimes of Go and Rust.

[[ *kind*
:[ *the task sleeps*
|  io
:  In I/O wait, in a call such as fsync(), or uninterruptibly in read() or write()
|  lock
:  On a glibc or priority-inheriting mutex, a file lock, or its address space's lock. While
   any profile counts *run-delay*, also on a futex that its waiters hand on to one another,
   as with a semaphore or a lock of Python or Java.
|  memory
:  While the kernel marks it as stalled on memory
|  futex
:  On any other futex, such as a condition variable. One that is handed on shows as that
   only when the sleep ends, so what a sweep has taken before then is here too.
|  poll
:  For input or a peer: in poll() and the like, or on a socket, pipe or terminal
|  sleep
:  In nanosleep()
|  other
:  For anything else, such as a child or a signal
|  lost
:  Unknown, since the samples were lost. This time has no stack.

# DUMP

A line for each sample, in the order of time. With *--json* it has _event_, and
of these what was recorded: _ip_, _pid_, _tid_, _timeNs_, _cpu_, _period_,
_addr_, _weight_, _weight2_, _weight3_, _dataSrc_, _transaction_, _physAddr_,
_cgroupId_, _cgroup_, _dataPageSize_, _codePageSize_, and:

_callchain_
	Addresses, innermost first, without the kernel's context marks.

_branches_
	Newest first: _from_, _to_, _mispred_, _predicted_, _inTx_ and _abort_, and
	where known the numbers _cycles_, _type_, _newType_, _spec_ and _priv_. If
	neither _mispred_ nor _predicted_ is true, the hardware did not report it.

_counters_
	With leader sampling: each _event_ of the group, its _value_ and its _change_.
	A report counts each change as a sample of that event, as *perf* does.

# DECODE AND COMPOSE

*data-src* has the fields mem_op, mem_lvl, mem_snoop, mem_lock, mem_dtlb,
mem_lvl_num, mem_remote, mem_snoopx and mem_rsvd. Newer kernels put mem_blk,
mem_hops and mem_region in the last.

*branch* is the flags word of a branch record as a little-endian machine has it:
mispred, predicted, in_tx, abort, cycles, type and reserved, in which lie spec,
new_type and priv.

With *--json*, *decode* gives _fields_, _meanings_, the _names_ of the values,
and a _summary_. *compose* takes those names as well as numbers, with *+* between
bits, and the prefix mem\_ is optional.

# LIMITS

Recordings may be from any perf or from simpleperf, in file or pipe mode, of either
byte order, and compressed with zstd. _FILE_ may be a directory from
*perf record --threads*. Records and features of unknown types are skipped.

A deferred call chain (*--call-graph fp,defer*) is joined with its samples. If it
never comes, as when the thread exits first, they have only their frames in the
kernel, and a note counts them. A sample whose chain comes more than 128 MiB of
records later keeps its callers, and is dumped out of order.

Copies of the stack (*--call-graph dwarf*) from x86-64 and arm64 are unwound, on any
host. One file's tables may take 32 MiB at a time, and all 256 MiB. Hardware traces are not
decoded. At most 64 functions count as inlined at one address.

The kernel reports new mappings, but neither *munmap*(2) nor *mremap*(2), which a
large *realloc*(3) uses. Moved memory therefore has no mapping. Where it lies in
place of a file, the daemon finds that out from _/proc_ when it is asked, and attributes
the range to *[file or moved memory]*. A recording from *perf*, or memory that has
gone by then, leaves no trace of the move. So the shares of data files are upper
bounds, and a note says so once they have 1% of the events.

Scaling for multiplexing is by CPU and by round of reading, a tenth of a second.
With *Backend=kernel*, a cgroup's counters compete with a sampler only while that
cgroup runs, so the sums of one that runs in shorter bursts are too low. Scaling
also assumes that the work goes as fast while a sampler is scheduled as while it is not,
so a rate that slows it down noticeably gives sums that are too low by as much.

A compressed recording is read only while it has given less than 64 MiB plus
4,096 times the bytes that were read. Past that it counts as damaged.

At most 256 MiB of records wait to be put in order, and from a pipe 8,388,608
accesses wait to see whether their line is contended. A note says when either is
passed. A large file with contended lines is read twice instead.

The symbol parser has 1 GiB of memory, 10 seconds for a file and 30 for a
report. Names are cut at 4,096 bytes, and a perf map may have 256 MiB.

# ENVIRONMENT

_DEBUGINFOD_URLS_
	If it is set, *pmuctl* asks these servers for the debug files of stripped programs and
	libraries, and for a recording's files that are not here. That tells them the build-ids.
	It needs libdebuginfod, whose cache and other variables are in *debuginfod-find*(1).
	In a report on a _CGROUP_ it names the stripped functions, but adds no lines or inlined
	frames. For those, or for an export, use *--input* on what *pmuctl export perf* writes.
	*pmud* itself never asks a server.

# EXIT STATUS

As in *pmuctl*(1). For a damaged or cut file, every intact record is used, a
message gives the offset, and the status is 1.

# EXAMPLES

```
pmuctl report memory postgresql.service --since 5min
perf record -g -o - ./server | pmuctl report stacks --input -
pmuctl report stacks redis.service --tree --limit 20
pmuctl report stacks '/system.slice/*' --by cgroup
pmuctl dump --json perf.data | jq 'select(.weight > 200).addr'
pmuctl compose data-src op=load lvl=hit+L3 lvl_num=L3 snoop=HITM
```

# SEE ALSO

*pmuctl*(1), *pmud.profile*(5), *perf-record*(1)
