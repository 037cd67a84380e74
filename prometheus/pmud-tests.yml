# promtool test rules pmud-tests.yml
rule_files: [pmud-recording.yml, pmud-alerts.yml]
evaluation_interval: 1m
group_eval_order: [pmud-recording, pmud-alerts]

tests:
  - name: IPC that halves alerts, unless the cgroup is all but idle
    interval: 1m
    input_series:
      - series: pmud_events_total{instance="a",cgroup="/slow",event="cycles"}
        values: 0+60000000000x90
      - series: pmud_events_total{instance="a",cgroup="/slow",event="instructions"}
        values: 0+120000000000x60 7260000000000+60000000000x29
      - series: pmud_events_total{instance="a",cgroup="/steady",event="cycles"}
        values: 0+60000000000x90
      - series: pmud_events_total{instance="a",cgroup="/steady",event="instructions"}
        values: 0+30000000000x90
      - series: pmud_events_total{instance="a",cgroup="/quiet",event="cycles"}
        values: 0+600x90
      - series: pmud_events_total{instance="a",cgroup="/quiet",event="instructions"}
        values: 0+1200x60 72600+600x29
      - series: pmud_events_total{instance="a",cgroup="/idle",event="cycles"}
        values: 5+0x90
      - series: pmud_events_total{instance="a",cgroup="/idle",event="instructions"}
        values: 5+0x90
    promql_expr_test:
      - expr: pmud:instructions_per_cycle:ratio_rate5m + 0
        eval_time: 50m
        exp_samples:
          - { labels: '{instance="a",cgroup="/slow"}', value: 2 }
          - { labels: '{instance="a",cgroup="/steady"}', value: 0.5 }
          - { labels: '{instance="a",cgroup="/quiet"}', value: 2 }
    alert_rule_test:
      - { alertname: PmudIpcDrop, eval_time: 70m }
      - alertname: PmudIpcDrop
        eval_time: 85m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cgroup: /slow }
            exp_annotations:
              summary: Instructions per cycle of /slow on a are down to 50% of the usual
              description: pmuctl why names the suspects, and a function that has grown.

  - name: waiting for a CPU alerts without a PMU, unless it is little or the cgroup is all but idle
    interval: 1m
    input_series:
      - series: pmud_events_total{instance="a",cgroup="/victim",event="cpu-clock"}
        values: 0+30000000000x40
      - series: pmud_events_total{instance="a",cgroup="/victim",event="run-delay"}
        values: 0+0x20 30000000000+30000000000x19
      - series: pmud_events_total{instance="a",cgroup="/busy",event="cpu-clock"}
        values: 0+600000000000x40
      - series: pmud_events_total{instance="a",cgroup="/busy",event="run-delay"}
        values: 0+30000000000x40
      - series: pmud_events_total{instance="a",cgroup="/quiet",event="cpu-clock"}
        values: 0+1000000x40
      - series: pmud_events_total{instance="a",cgroup="/quiet",event="run-delay"}
        values: 0+3000000x40
    alert_rule_test:
      - { alertname: PmudWaitingForCpu, eval_time: 28m }
      - alertname: PmudWaitingForCpu
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cgroup: /victim, event: run-delay }
            exp_annotations:
              summary: /victim on a waits for a CPU in 50% of the time that it could run
              description: pmuctl why says whether a neighbour, its quota or its own threads are the cause.

  - name: a frozen counter is starved, and is no drop in IPC
    interval: 1m
    input_series:
      - series: pmud_events_total{instance="a",profile="p",cgroup="/x",event="cycles"}
        values: 0+60000000000x90
      - series: pmud_events_total{instance="a",profile="p",cgroup="/x",event="instructions"}
        values: 0+120000000000x60 7200000000000+0x29
      - series: pmud_event_state{instance="a",profile="p",cgroup="/x",event="instructions",state="notScheduled"}
        values: _x61 1+0x29
      - series: pmud_event_enabled_seconds_total{instance="a",profile="p",cgroup="/x",event="instructions"}
        values: _x61 3660+60x29
      - series: pmud_event_running_seconds_total{instance="a",profile="p",cgroup="/x",event="instructions"}
        values: _x61 3600+0x29
    alert_rule_test:
      - { alertname: PmudIpcDrop, eval_time: 85m }
      - { alertname: PmudCountersStarved, eval_time: 65m }
      - alertname: PmudCountersStarved
        eval_time: 85m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, profile: p, event: instructions }
            exp_annotations:
              summary: instructions of the profile p on a hardly gets a counter, in 1 cgroups or devices
              description: pmuctl status names the likely holder. Free it, or count fewer events.

  - name: a twentieth of the time is starved, and half is not
    interval: 1m
    input_series:
      - series: pmud_event_enabled_seconds_total{instance="a",profile="p",cgroup="/x.service",unit="x.service",namespace="n",pod="x",container="c",event="rare"}
        values: 0+60x20
      - series: pmud_event_running_seconds_total{instance="a",profile="p",cgroup="/x.service",unit="x.service",namespace="n",pod="x",container="c",event="rare"}
        values: 0+3x20
      - series: pmud_event_enabled_seconds_total{instance="a",profile="p",cgroup="/y",event="rare"}
        values: 0+60x20
      - series: pmud_event_running_seconds_total{instance="a",profile="p",cgroup="/y",event="rare"}
        values: 0+3x20
      - series: pmud_event_enabled_seconds_total{instance="a",profile="p",cgroup="/y",event="half"}
        values: 0+60x20
      - series: pmud_event_running_seconds_total{instance="a",profile="p",cgroup="/y",event="half"}
        values: 0+30x20
    alert_rule_test:
      - alertname: PmudCountersStarved
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, profile: p, event: rare }
            exp_annotations:
              summary: rare of the profile p on a hardly gets a counter, in 2 cgroups or devices
              description: pmuctl status names the likely holder. Free it, or count fewer events.

  - name: a rate is absent over a gap, and back once the gap has left the window
    interval: 1m
    input_series:
      - series: pmud_events_total{event="held"}
        values: 0+60x10 600 600+60x18
      - series: pmud_event_state{event="held",state="paused"}
        values: _x11 1 stale
      - series: pmud_event_state{event="held",state="partial"}
        values: _x12 1+0x18
      - series: pmud_event_missed_seconds_total{event="held"}
        values: _x12 120+0x18
      # While a CPU cannot be read, pmud does not know how much time is missing.
      - series: pmud_events_total{event="faulty"}
        values: 0+30x30
      - series: pmud_event_state{event="faulty",state="partial"}
        values: 1+0x30
      - series: pmud_device_events_total{event="stuck"}
        values: 65535+0x30
      - series: pmud_event_state{event="stuck",state="saturated"}
        values: 1+0x30
      - series: pmud_device_events_total{event="sent"}
        values: 0+120x30
    promql_expr_test:
      - { expr: "pmud:events:rate5m", eval_time: 11m }
      - { expr: "pmud:events:rate5m", eval_time: 16m }
      - expr: pmud:events:rate5m + 0
        eval_time: 20m
        exp_samples: [{ labels: '{event="held"}', value: 1 }]
      - expr: pmud:device_events:rate5m + 0
        eval_time: 20m
        exp_samples: [{ labels: '{event="sent"}', value: 2 }]

  - name: the rate that adds up needs one sound profile, and goes on through a restart of the exporter
    interval: 1m
    input_series:
      - { series: 'pmud_self_events_total{cgroup="/x",exporter_start="1"}', values: 0+60x7 stale }
      - { series: 'pmud_self_events_total{cgroup="/x",exporter_start="2"}', values: _x8 9000+60x4 }
      - { series: 'pmud_events_total{cgroup="/x",profile="p"}', values: 0+0x12 }
      - { series: 'pmud_event_state{cgroup="/x",profile="p",state="paused"}', values: 1+0x12 }
      - { series: 'pmud_events_total{cgroup="/x",profile="q",nested="true"}', values: 0+60x12 }
      - { series: 'pmud_self_events_total{cgroup="/y",exporter_start="2"}', values: 0+0x12 }
      - { series: 'pmud_events_total{cgroup="/y",profile="p"}', values: 0+0x12 }
      - { series: 'pmud_event_state{cgroup="/y",profile="p",state="paused"}', values: 1+0x12 }
    promql_expr_test:
      - expr: round(pmud:self_events:rate5m, 0.01)
        eval_time: 10m
        exp_samples: [{ labels: '{cgroup="/x"}', value: 1 }]

  - name: a tenth of the samples lost alerts, and a thousandth does not
    interval: 1m
    input_series:
      - series: pmud_sampler_received_samples_total{instance="a",profile="p",kind="memory"}
        values: 0+5400x20
      - series: pmud_sampler_lost_samples_total{instance="a",profile="p",kind="memory"}
        values: 0+600x20
      - series: pmud_sampler_received_samples_total{instance="a",profile="p",kind="stacks"}
        values: 0+5994x20
      - series: pmud_sampler_lost_samples_total{instance="a",profile="p",kind="stacks"}
        values: 0+6x20
    alert_rule_test:
      - { alertname: PmudSampleLoss, eval_time: 5m }
      - alertname: PmudSampleLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, profile: p, kind: memory }
            exp_annotations:
              summary: The memory sampler of the profile p on a loses 10% of its samples
              description: Lower Frequency=, or raise LimitMEMLOCK= if pmuctl status says so.

  - name: the 99th percentile lies in the bucket that holds it
    interval: 1m
    input_series:
      - { series: 'pmud_memory_latency_cycles_bucket{le="64"}', values: 0+5880x10 }
      - { series: 'pmud_memory_latency_cycles_bucket{le="128"}', values: 0+6000x10 }
      - { series: 'pmud_memory_latency_cycles_bucket{le="+Inf"}', values: 0+6000x10 }
    promql_expr_test:
      - expr: round(pmud:memory_latency_cycles:p99_rate5m)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 96 }]

  - name: a broken profile and a lost target alert, and another exporter's target does not
    interval: 1m
    input_series:
      - { series: 'pmud_profile_state{instance="a",profile="p",state="broken"}', values: 1+0x20 }
      - { series: 'pmud_profile_state{instance="a",profile="q",state="active"}', values: 1+0x20 }
      - { series: 'pmud_build_info{job="x",instance="b"}', values: 1 1 stale }
      - { series: 'up{job="x",instance="b"}', values: 1 1 0+0x18 }
      - { series: 'up{job="node",instance="b"}', values: 0+0x20 }
    alert_rule_test:
      - alertname: PmudProfileUnusable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, profile: p, state: broken }
            exp_annotations:
              summary: The profile p on a is broken
              description: pmuctl status gives the line and the cause.
      - alertname: PmudDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: x, instance: b }
            exp_annotations:
              summary: pmud on b cannot be scraped
              description: The exporter's journal, or the body of its answer, says why.
