pmuctl-serve(1)

# NAME

pmuctl-serve - serve pmud's counters and samples to Prometheus, Pyroscope and Parca

# SYNOPSIS

*pmuctl serve* [*--listen* _HOST_:_PORT_] [*--token-file* _FILE_] [*--cadvisor*] [*--pprof*]

# DESCRIPTION

An HTTP server that is an ordinary client of *pmud*(8). It needs only the group
*pmud*. The daemon itself never touches the network.

```
systemctl enable --now pmud-exporter
usermod -aG pmud prometheus
sudo -u prometheus curl http://127.0.0.1:7683/metrics
```

In _prometheus.yml_:

```
rule_files:
  - /usr/share/pmud/prometheus/*.yml
scrape_configs:
  - job_name: pmud
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:7683"]
```

In Grafana, import _/usr/share/pmud/grafana/pmud.json_: see *DASHBOARD*. For flame
graphs in Pyroscope or Parca, see *PROFILES*.

Every scrape takes a fresh reading. If the daemon is down, refuses or times out,
the scrape fails with status 503 and a line that says why: it never gets old
numbers, or only some. While *pmud.socket* is active, a scrape starts a daemon
that was stopped.

# ACCESS

Whoever is admitted reads every cgroup, and with *--pprof* the kernel's
addresses too.

[[ *caller*
:[ *is admitted*
|  On this host
:  If it is root, a member of the group *pmud* or the exporter's own user (but
   not *nobody*), or sends the token. Anyone else gets status 403 and the command
   that would admit them.
|  On another host, or in another network namespace
:  With *--token-file*, if it sends the token, and otherwise it gets status 401.
   Without that option, always.
|  One that the kernel cannot identify
:  Only if it sends the token.

The kernel says which user owns a local connection (*sock_diag*(7), in the
module *tcp_diag*), and the user database says which groups that user is in. A
change of groups holds from the next request. The unit sees only _/etc/passwd_
and _/etc/group_, so give the token to a scraper that runs as a dynamic user or
as one from LDAP. A profile's *[Access]* does not apply here: a tenant reads
through *pmuctl*. Callers who come through a proxy on this host have the rights
of the proxy's user.

There is no TLS, so the token is as secret as the network that it crosses.

Started by root, the exporter becomes *nobody* in the group *pmud* once it listens,
and fails if the daemon's socket is closed to that user.

# OPTIONS

*--listen* _HOST_:_PORT_
	A name or an address, such as *[::1]:7683*. *:*_PORT_ is every address, and
	port 0 any free one. The default is the sockets that systemd passes, and else
	*127.0.0.1:7683*.

*--token-file* _FILE_
	The bearer token of *ACCESS*, above: one word of 16 to 4,096 ASCII characters.
	It is read once, before root is given up.

*--cadvisor*
	Also serve *cAdvisor's names*, below.

*--pprof*
	Also serve *PROFILES*, below.

# THE UNIT

*pmud-exporter.service* runs as a dynamic user with no capability and no network
of its own. *pmud-exporter-netlink.socket* lets it ask who is calling.
*pmud-exporter.socket* listens for it, so the address is set there, with
*systemctl edit pmud-exporter.socket*:

```
[Socket]
ListenStream=
ListenStream=7683
IPAddressDeny=any
IPAddressAllow=localhost 192.0.2.10
```

Options go in the service, with *systemctl edit pmud-exporter.service*. Here the
token is in a file that only root can read:

```
[Service]
ExecStart=
ExecStart=pmuctl serve --cadvisor --token-file %d/token
LoadCredential=token:/etc/pmud/exporter.token
```

Then *systemctl restart pmud-exporter.socket pmud-exporter.service*. In
Prometheus, the token is the job's *authorization: {credentials_file: FILE}*.

# METRICS

*/metrics* is in Prometheus's text format, with gzip for clients that take it.
*A value that is unknown is absent, never 0.* The profiles that *pmuctl stat*
and others install over the socket are left out.

## Labels

Every series of a cgroup has *profile* and *cgroup*, and those of these that
apply. One of a device has *profile* and *device*.

*unit*
	The systemd unit that the cgroup is, or is inside.

*container_id*
	The 64 digits in the path of a container of Docker, containerd, CRI-O or
	Podman. Of containers inside containers, the outermost.

*pod_uid*
	The UID in the path of a Kubernetes pod, with dashes.

*namespace*, *pod*, *container*
	Their names, once known: see *pmud.containers*(7). A name that comes or changes
	starts new series.

*nested*
	*true* beneath another cgroup of the same profile, whose totals include this
	one's. For sums across profiles, see *Sums*, below.

*cgroup* is the path as *pmuctl read --json* gives it, with *%XX* for a byte that
is not UTF-8. A removed cgroup stays for *KeepGone=*. Where several have one
path, the live one is exported, or else the last: to Prometheus, a service that
restarts is a counter that resets.

## Counters

These also have the label *event*. All but the first two are for cgroups and
devices alike.

*pmud_events_total*
	The total of a cgroup and its descendants, summed over CPUs.

*pmud_device_events_total*
	The total of a device.

*pmud_event_state*
	1, with the total's present *state*: counted, estimated, partial,
	notScheduled, unsupported, implausible, saturated or paused. The other states
	have no series. *pmuctl status* gives the reason.

*pmud_event_running_ratio*
	The share of its enabled time for which the event has had a counter, since
	the total began. Absent until the cgroup has run.

*pmud_event_enabled_seconds_total*, *pmud_event_running_seconds_total*
	Those two times, for a recent share. Present once it has been multiplexed.

*pmud_event_missed_seconds_total*
	Time that the total lacks. Present if there is any, and it is known.

*pmud_event_scale*
	A total times this is the quantity in *scaled_unit*, such as MiB. One series
	stands for all the cgroups of a profile. Absent for a plain count.

A profile's *Metric=* is not exported, since a ratio of lifetime totals hardly
moves. Divide rates instead, as the *RULES* do.

## Sums

Profiles may count the same cgroup, or one inside another, so a sum of
*pmud_events_total* can have an event twice. This one has each once, by any label:

```
sum by (pod_uid, event) (rate(pmud_self_events_total[5m]))
```

*pmud_self_events_total*
	A cgroup's events, less those of the cgroups below it that count the same
	*event*. It has no *profile*: the exporter adds what the soundest profile
	has counted since the last scrape, so a series goes on through reloads.
	*exporter_start* tells one run of the exporter from the next. Stalls are left
	out, since they overlap and have no sum.

## Samples

Running totals, for each cgroup that a sampling profile matches, descendants
included. They do not depend on *History=*, and go on through a reload and
through a new cgroup at the same path. They reset when pmud restarts, and when a
reload changes what is sampled. *event* is the event that is actually sampled, and
*kind* is memory, branches, stacks or offcpu, whose events are nanoseconds blocked.

While a profile that shares the sampler asks for a higher rate, as
*pmuctl report --for* may, the numbers of samples rise faster. What is weighted by
period does not.

*pmud_samples_total*
	Samples by *kind*.

*pmud_sampled_events_total*
	The sum of their periods, scaled where the sampler was multiplexed, in the
	event's own unit: nanoseconds for *cpu-clock*. Each event and *operation* has its
	own series, and they do not add up. *source* names the event where *event* does
	not, as for one of a list or for *cycles:u*.

*pmud_memory_samples_total*, *pmud_memory_accesses_total*
	Memory samples, and the accesses that their event counted, by *operation* and
	*level*, which are named as in *pmuctl-report*(1), or *unknown*. Take shares of
	the second, within one *operation*. With *min_latency*, faster loads are in
	neither, and Intel's processors count only the loads that they pick at random to
	time: such a series gives shares and trends, not the number of loads. The second
	is absent where periods are cycles, as with *Event=ibs_op/cnt_ctl=0/*.

*pmud_memory_latency_cycles*
	A histogram of the sampled loads, weighted by period, with bounds of 4, 8, 16
	and so on to 8,192 cycles. It has *min_latency* too, and *loads="l1_misses"* from
	AMD's IBS, which times no others. Absent where samples have no latency.

*pmud_sampling_left_out_cgroups*
	Cgroups that lack such totals, because pmud keeps at most 16,384.

## Samplers

These have *profile*, *kind* and *event*. A sampler serves the whole host, and
profiles that share one show the same figures, so do not sum over *profile*.

*pmud_sampler_state*
	1, with the present *state*: sampling, partial, notScheduled, unsupported or
	paused.

*pmud_sampler_received_samples_total*, *pmud_sampler_lost_samples_total*
	Samples that were read from its ring buffers, and that were lost because one
	was full.

*pmud_sampler_throttles_total*
	Times that the kernel stopped it for firing too often.

*pmud_sampler_running_ratio*, *pmud_sampler_slowdown*
	The share of the time for which it has had a counter, and what *CPUBudget=*
	has divided its rate by.

## Health

*pmud_build_info*, *pmud_start_time_seconds*
	The daemon's *version*, and when it started.

*pmud_cpu_seconds_total*, *pmud_resident_memory_bytes*
	What the daemon costs, without the workers that make reports.

*pmud_profile_state*
	1 for each *profile*, with its *state*: active, stale, broken, masked or
	otherCpu.

*pmud_problems*, *pmud_sampling_problems*
	How many *pmuctl status* lists of the host, by *level* (error or warning), and
	of sampling.

*pmud_holds*
	Clients that hold the hardware counters, as *pmuctl hold* does.

*pmud_cgroups*, *pmud_gone_cgroups*, *pmud_missed_cgroups_total*
	Cgroups that are counted, that are removed and kept, and that were removed
	before they could be counted.

*pmud_notification_overflows_total*
	Times that notifications of cgroups were lost, and a rescan made up for them.

*pmud_hidden_switches_total*
	Context switches that the kernel did not show to the BPF hook.

*pmud_descriptors*, *pmud_descriptors_needed*, *pmud_descriptors_limit*
	Those that counters hold, the least limit that would do, and the limit.

*pmud_kernel_memory_bytes*, *pmud_kernel_memory_limit_bytes*
	What counting takes, and *KernelMemoryMax=*.

*pmud_map_entries*, *pmud_map_entries_limit*
	How full the BPF map is.

*pmud_history_bytes*, *pmud_history_limit_bytes*, *pmud_history_evicted_samples_total*
	The size of the sample store, *HistoryMemoryMax=*, and the samples that were
	evicted early.

*pmud_sampling_cpu_ratio*, *pmud_sampling_lost_process_records_total*
	The share of a CPU that collecting takes, and the lost records of processes.

## cAdvisor's names

With *--cadvisor*: *container_perf_events_total* and
*container_perf_events_scaling_ratio*, with the labels *id* (the cgroup's path),
*cpu* and *event*. Where two profiles count an event of one name in one cgroup,
that of the first by name is exported. Where known there are also the kubelet's
*namespace*, *pod* and *container*, and *name* and *image*. *name* is the ID for a
container in a pod. No file gives containerd's images, so there leave *image!=""* out
of a dashboard's queries.

As in cAdvisor, there is a series for each CPU, which makes a scrape large.
*/metrics?cpu=sum* gives sums instead, with an empty *cpu*, as cAdvisor does
without *percpu*. In the scrape's configuration that is *params: {cpu: [sum]}*. A cgroup
that is past *PerCPUMemoryMax=* has only that sum in either case.

# DASHBOARD

_pmud.json_ shows services by CPU, waiting, IPC and misses, and whether each
figure is counted, estimated, partial or not counted. A ratio is absent while
one of its counts is incomplete. Without a PMU it still has CPU, waiting, context
switches and page faults. Misses need a profile with *Preset=cache*, *branch* or
*tlb*. The dashboard needs no rules.

If you scrape less often than every 15 s, set that *Scrape interval* in Grafana's
data source too, or the rates are empty. Where Prometheus labels the exporter's own
pod, as under its operator, drop the target's labels *namespace*, *pod* and
*container*.

# RULES

_pmud-recording.yml_ and _pmud-alerts.yml_ are in _/usr/share/pmud/prometheus_.
*pmud:events:rate5m* and *pmud:instructions_per_cycle:ratio_rate5m* are absent
wherever a total lacks part of the five minutes, so an unscheduled or held counter
never looks like a slow program. The second needs events named *instructions* and
*cycles*, as in the default profile. Both are for each profile. The rate to sum is
*pmud:self_events:rate5m*.

[[ *alert*
:[ *when*
|  PmudIpcDrop
:  For 15 minutes, a busy cgroup's IPC is below 70% of its mean over six hours.
|  PmudWaitingForCpu
:  For 10 minutes, a cgroup waits for a CPU in over a quarter of the time that it
   could run (*pmud:cpu_wait:ratio_rate5m*), and for over 5% of a CPU. It needs no PMU.
|  PmudCountersStarved
:  For 10 minutes, an event is notScheduled, or runs under 10% of the time.
|  PmudSampleLoss
:  For 10 minutes, a sampler loses over 1%.
|  PmudProfileUnusable
:  For 10 minutes, a profile is stale or broken.
|  PmudDown
:  For 5 minutes, scrapes fail.

# PROFILES

With *--pprof*, */debug/pprof/profile* is what *pmuctl export pprof* writes: see
*pmuctl-export*(1). It answers at once, with the time that has just passed.

```
go tool pprof 'http://127.0.0.1:7683/debug/pprof/profile?cgroup=nginx.service'
```

## Pyroscope and Parca

*/debug/pprof/targets* lists a target for each service or container that is
sampled, in the format of Prometheus's *http_sd*. Each has *service_name* and the
*Labels* of its cgroup. For Pyroscope, in Alloy's configuration:

```
discovery.http "pmud" {
  url = "http://127.0.0.1:7683/debug/pprof/targets"
}
pyroscope.scrape "pmud" {
  targets    = discovery.http.pmud.targets
  forward_to = [pyroscope.write.default.receiver]
  profiling_config {
    profile.block { enabled = false }
    profile.goroutine { enabled = false }
    profile.memory { enabled = false }
    profile.mutex { enabled = false }
  }
}
```

Parca takes the same URL in a job's *http_sd_configs*, and has the same four to
turn off in *pprof_config*. Give a token to both the discovery and the scrape.

*Each pull begins where the scraper's last one ended*, whatever *seconds* says.
What a failed pull lacked is in the next, up to 30 minutes of it. That holds through
a restart of pmud, if it keeps a history, and of the exporter, if it has a
*$RUNTIME_DIRECTORY*. The units give both.

A scraper is known by its address, its program and its *seconds*. If two are alike
in those, add *?scraper=*_NAME_ to the URL above.

A profile fits Pyroscope's default limits: 16,000 stacks, 2 MB, 1,000 frames and
2,048 bytes in a label. Past the first two, some light stacks stand for the others:
totals stay exact, and a comment says so. A deep stack loses its outermost frames,
and a long label its start.

## Parameters

*seconds*
	How far back. The default is 30. A request that repeats an earlier one after
	that time, or at most 2 s later, begins where that one ended.

*scraper*
	A name. A request that has one always begins where the last with that name ended.
	The targets have one.

*since*, *until*
	A window of the past, each end as a _TIME_ of *pmuctl*(1) in the exporter's
	zone, such as *2h* or *@1710000000*. *since* takes the place of *seconds*. A
	window that is no longer kept gives status 404.

*cgroup*
	A _CGROUP_ of *pmuctl*(1), URL-encoded. The default is all that are sampled. One
	that no profile samples gives status 404, and an idle one an empty profile.

*event*
	Only the samples of this event.

Any other parameter gives status 400. The route serves whatever is in the sample
store, including a cgroup that only *pmuctl report --for* is sampling.

# LIMITS

[[ *what*
:[ *at most*
|  A request
:  8 KiB with no body, and 5 s from its first byte or the connection's start.
|  The daemon's answer
:  256 MiB, and 90% of Prometheus's timeout, which is taken as 10 s if it is not
   sent and as 60 s at most. For a profile, 60 s.
|  Counters in a scrape
:  262,144, counting each CPU with *--cadvisor*.
|  Scrapes that call the daemon at once
:  2. The others wait, within their own timeouts.
|  Requests for profiles
:  64, of which 2 call the daemon at once. The others wait for up to 60 s.
|  Positions of scrapers
:  16,384, one for each scraper and target. The oldest makes room.
|  Sending a response
:  30 s. Responses wait compressed. Past 64 MiB of them, the oldest is cut off.
|  An idle connection
:  2 minutes.
|  Connections
:  128. The oldest that is not waiting for the daemon is closed for a new one.

# EXIT STATUS

0 after SIGTERM or SIGINT, 1 if it cannot listen, read the token or give up
root, and 2 on wrong usage.

# SEE ALSO

*pmuctl*(1), *pmud*(8), *pmud.profile*(5), *pmud.sampling*(5)
