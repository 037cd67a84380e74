pmud.devices(7)

# NAME

pmud.devices - uncore metrics, RDMA ports, Hermon monitors and s390 runtime instrumentation

# DESCRIPTION

A profile's *[Uncore]*, *[RDMA]* and *[Hermon]* sections count for the whole host. They need
no *[Match]*, though they obey *CPU=*, and *pmuctl hold* does not pause them.
Their readings have a *device* in place of a cgroup.

*pmuctl read* and *pmuctl watch* show devices when given no argument. An argument
that starts with neither a slash nor a wildcard also selects the devices that it
matches: *mlx4_0/1*, *mlx4_0*, *'mlx\*'* or *'hermon\*'*.

# UNCORE METRICS

```
[Uncore]
Preset=bandwidth
```

This gives what each memory controller reads and writes, in MB/s, and needs no
tables. It works on Intel from Sandy Bridge on, and on Zen 4 and later from Linux
6.7. Zen to Zen 3 have only the total.

*Metric=* takes Intel's metrics of uncore events by name, such as
*upi_data_transmit_bw* or *llc_demand_data_read_miss_latency*. *pmuctl list metric
uncore* shows them.

Each instance of a PMU has its own reading, summed over the sockets unless
*--per-cpu* is given. So add up the devices' values of a bandwidth to get the
host's. A latency, a frequency or a ratio is that device's own. Where a bandwidth
adds up the events of several kinds of PMU, each device has its part of the sum. A
metric that divides uncore events by a core's, such as
*llc_code_read_mpi_demand_plus_prefetch*, fits no reading, and is refused.

# RDMA PORTS

```
[RDMA]
Port=mlx4_*/*
Counters=port_*_data port_*_packets symbol_error
Metric=sent_per_second = port_xmit_data / duration_time
```

*Port=*
	Globs of the form _ADAPTER_*/*_PORT_, separated by spaces or commas. An
	_ADAPTER_ alone stands for all its ports, and for the adapter's own
	_hw_counters_, which give a reading named after it. The default is *\**.

*Counters=*, or *Events=*
	Names or globs, in any case. The default is all of them. A name that a port
	lacks is *unsupported* there.

*Metric=*_NAME_ *=* _EXPRESSION_
	As in *pmud.metrics*(7), over one port's counters, which need not be listed.
	In Read, one that uses *duration_time* covers the time since pmud first read
	them, and each is null once a counter of its has been reset. Watch has neither
	limit.

*pmuctl check* lists the ports and files that a profile selects now. It and
*pmuctl status* warn of a pattern that matches nothing.

This has run on live Soft-RoCE traffic and on copies of the sysfs trees of hfi1,
mlx4 and mlx5 adapters, but not on an adapter.

## Counters

Each counter is named after its file in _counters_, _counters_ext_ or
_hw_counters_, under _/sys/class/infiniband/ADAPTER/ports/PORT_. A file
_counters_ext/NAME_64_ or _counters_ext/NAME_ takes the place of _counters/NAME_,
under that name, once it has given a number; in Watch, that interval is null.
_lifespan_ is no counter: it is the time
for which the kernel may answer for _hw_counters_ from a cache.

In Read, *raw* is the file's number. *value* starts at the device's own total, so it has
no *sinceNs*, and never falls. For *port_xmit_data* and *port_rcv_data*, whose
files count 4-byte words, it is in bytes.

In Watch both are differences, and *enabledNs* is the time between the counter's
two reads. Divide by that for a rate, as *pmuctl* and metrics do: beside a slow
port it can be far from *elapsedNs*. If either query took over 100 ms and a
tenth of that time, the interval is *partial*.

[[ *state*
:[ *when*
|  counted
:  The file was read after the request arrived.
|  saturated
:  The number is the largest that the counter holds. In Watch, value is what
   it gained on the way there, and null from then on.
|  unsupported
:  The file says "N/A (no PMA)", holds no number, or cannot be read. value is
   null, and the total goes on when the file does.
|  partial
:  The adapter is late, the port is gone, or the number has fallen.

A number falls when someone resets the port, or when a driver's counter wraps.
The new number is added to the total. What was counted between the last read and
the reset is lost, so Read stays *partial*, with that span in *missedNs*, while
Watch is *counted* again from the next interval. pmud reads every 10 s by itself
to keep the span short. A reset goes unseen if the counter passes its old number
before the next read.

sysfs does not give widths. pmud takes those of InfiniBand's PortCounters, from 4
to 32 bits. A port's data and packet counters have 64 if it has _unicast\*_ files,
or once one of those that the profile reads has passed 2^32.
In _hw_counters_, mlx4's have 32.

## Slow firmware

Each read of a file is a query to the firmware, so threads make them, and only a
request that selects the port waits. Requests that come together share the
queries. After 1 s the answer is sent without the counters that are late: they are
*partial* at their last value, or *unsupported* if they have none. No later
request waits for a query that has already taken that long.

A port's queries are made one after another. If together they take over 1 s,
every answer has late counters and Watch's intervals stretch, so read fewer, with
*Counters=*.

A query that hangs holds up the port's other counters for about 0.3 s, and four
that hang stop the port. The kernel cannot always interrupt one, so it may also
delay the end of the process.

## Ports that come and go

pmud looks for ports at each request for them, and every 10 s. In Watch, a new
port's first interval is null. A removed port keeps its last totals, marked
*gone*, for *KeepGone=*, and goes on from them if it returns by then. A reload
keeps the totals. So does a restart, for the ports that exist then, and it leaves
no gap, since the device counts on.

At most 1024 ports are read, and 256 counters of each: the named ones first, and
_hw_counters_ last.

# HERMON MONITORS

Mellanox's header for Hermon (ConnectX) describes a block of four registers: a
control word, a clock counter and two event counters. Neither its address nor
the meaning of its event numbers is public, and the silicon may not have it.

*The driver has never run on a card*, only against a model of the registers. It
writes to the place that you name, and a wrong place can hang the card or the
host.

```
[Hermon]
File=/sys/bus/pci/devices/0000:03:00.0/resource0
Offset=OFFSET
Events=5,17
```

*File=*
	The absolute path of a regular file to map, such as a PCI resource. Kernel
	lockdown forbids mapping those.

*Offset=*
	The block's place in the file, in bytes: decimal, or hexadecimal with *0x*.
	It must be a multiple of 4, with all 16 bytes inside the file.

*Events=*
	One or two event numbers, from 0 to 31.

*Metric=*_NAME_ *=* _EXPRESSION_
	As in *pmud.metrics*(7), over the counters below.

The first three have no default, and pmud never probes. A file with this section
is unusable unless root owns it and nobody else can write it at the moment that it
is read, and the section is refused over the socket. A profile has one block, and
a block serves one profile at a time.

The device is *hermon:*_FILE_*+*_OFFSET_, and its counters are *clock_counter*,
*event_counter1* and, with a second event, *event_counter2*.

## Allowing the file

_pmud.service_ runs as the user *pmud*, which cannot write a PCI resource. To
give it one, and with it all of that card's registers, add this with *systemctl
edit pmud*, and restart pmud:

```
[Service]
ExecStartPre=-+/bin/chown pmud /sys/bus/pci/devices/0000:03:00.0/resource0
ExecStopPost=-+/bin/chown root /sys/bus/pci/devices/0000:03:00.0/resource0
```

A file outside _/sys_ also needs *ReadWritePaths=*.

## What the driver does

It stops the block, selects the events, resets the counters and enables them,
with interrupts off and the reserved bits as they were. It polls at each request
and every 100 ms, adds 2^32 for each overflow flag, and clears only the flags
that it saw. When the profile goes or pmud stops, it restores the control word.
If pmud is killed it cannot, and the next pmud takes the programmed word for the
original.

The counters are *implausible* until one of them has moved. One is *partial*,
with the reason, if:

- it overflowed in a gap of over 1 s between polls, or its flag does not clear;
- it overflowed without having been seen above 24 bits, since the header gives
  both 24 and 32 as its width;
- it fell without an overflow;
- the driver was stopped for a while, by a restart or a change of *Events=*.

If the control word does not hold what was written, reads as all ones, or is
changed by someone else, or if the file goes, the driver leaves the registers
alone until the next reload. A file that cannot be opened is tried every second.
The card may be removed at any moment, also in the middle of a poll.

## Decoding the block

*pmuctl decode hermon* _HEX_ takes the stored bytes of the 16-byte block, or of
the 28-byte event that carries it. Spaces, commas and colons may stand between
bytes, and *0x* before each group. *pmuctl compose hermon* _FIELD_[=_VALUE_]...
gives the bytes: of the event if one of its fields is named, else of the block.

```
$ pmuctl compose hermon e0 e1 e2 ev_cnt1=5 ev_cnt2=17
11050007000000000000000000000000
```

Each 32-bit word is big-endian, and its fields start from the lowest bit. They
have the names of the vendor's *hermonprm_performance_monitors_st*. The event
adds *monitor_number* (SQPC, RQPC, CQC, Rkey, TLB, port0 or port1), and
*event_reserved0* to *event_reserved2*. The values of *ev_cnt1* and *ev_cnt2*
are not public. In C, the codec is in _<pmud/hermon.h>_.

# S390 RUNTIME INSTRUMENTATION

With this facility an IBM Z processor writes records about a thread into a
buffer of that thread's, as a 64-byte control block directs. The format of the
records is not public, so pmud makes no profile of them. *pmuctl status* says
whether the host has the facility. *Nothing here has run on a processor that has
it*, and QEMU does not emulate it.

## The control block

*pmuctl decode s390-ri* _HEX_ shows the fields of the 64 stored bytes, on any
host, with bit 0 as the most significant. It then names each rule of the
kernel's *ptrace*(2) that the block breaks (*brokenRules* in JSON). *pmuctl
compose s390-ri* warns of the same rules. Both still exit with 0. The meanings
shown come from the fields' names and from their use in Linux and OpenJ9.

```
$ pmuctl decode s390-ri $(pmuctl compose s390-ri v s k ps pc rla=0xfff)
```

Fields have the names of the kernel's first *runtime_instr_cb*, such as
*buf_origin* and *valid*. *compose* also takes those of today's header, such as
*roa* and *v*, except for two that the first layout uses for other fields:

[[ *name*
:[ *here*
:[ *today's field of that name is*
|  reserved1
:  bytes 32 to 39, today's reserved7
:  pad0
|  reserved2
:  bytes 56 to 63, today's reserved8
:  pad1

In JSON, the three addresses and the two reserved words are strings such as
"0xfff", and all other fields are numbers.

## Another process

*pmuctl ri show* _CORE_ prints, for each thread of an s390x or 31-bit s390 core
file, whether instrumentation was on, and its block as *decode* does. It works
on any host. The file must be uncompressed (*coredumpctl dump*), with at most
256 MiB of notes. The kernel saves the blocks; other writers of cores may not.

*pmuctl ri show* _PID_ does the same for a live process on a host with the
facility, and needs the right to trace it. It stops one thread at a time for a
moment and writes nothing. As with any debugger, a call such as *epoll_wait*(2)
may then fail with EINTR. A thread that does not stop within 2 seconds is given
up. An argument of digits alone is a PID.

If a file is cut short or a thread cannot be read, the other threads are shown
and the exit status is 1. The JSON is *{"threads": [{tid, on, value}]}*. *value*
is the block's bytes, or null without a block; with one, the members of
*decode* follow.

## The calling thread

_<pmud/s390-ri.h>_ has the codec, the validator and three calls:

```
void *buffer = aligned_alloc(PMUD_RI_BUFFER_ALIGNMENT, SIZE);

pmud_ri_start(buffer, SIZE, PMUD_RI_MODE_CYCLES, 0, &error);
/* now and then; 1 means that the buffer was full */
pmud_ri_drain(buffer, out, SIZE, &size, &error);
/* the last records stay at the start of buffer */
pmud_ri_stop(buffer, &size, &error);
```

Without the facility all three fail with EOPNOTSUPP, and run none of its
instructions. The kernel sends no signal for a full buffer, so drain it often.
A thread that already has a control block, as a JVM's may, is refused with
EBUSY. The kernel keeps a block across *execve*(2), so stop before it.

# SEE ALSO

*pmud*(8), *pmuctl*(1), *pmud.profile*(5), *pmud.metrics*(7)
