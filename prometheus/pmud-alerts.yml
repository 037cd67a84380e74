# Alerts for pmuctl-serve(1). They need pmud-recording.yml.
groups:
  - name: pmud-alerts
    rules:
      # The baseline ends half an hour ago, so that a drop does not pull it down at once. Below 100
      # million cycles a second, a ratio says more about wake-ups than about the work.
      - alert: PmudIpcDrop
        expr: |
          pmud:instructions_per_cycle:ratio_rate5m
            / avg_over_time(pmud:instructions_per_cycle:ratio_rate5m[6h] offset 30m) < 0.7
          and ignoring (event) pmud:events:rate5m{event="cycles"} > 1e8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Instructions per cycle of {{ $labels.cgroup }} on {{ $labels.instance }} are down to
            {{ $value | humanizePercentage }} of the usual
          description: pmuctl why names the suspects, and a function that has grown.

      # Needs no PMU. A cgroup that waits for less than a twentieth of a CPU is all but idle, and its
      # ratio is that of its wake-ups.
      - alert: PmudWaitingForCpu
        expr: |
          pmud:cpu_wait:ratio_rate5m > 0.25 and pmud:events:rate5m{event="run-delay"} > 0.05e9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} waits for a CPU in
            {{ $value | humanizePercentage }} of the time that it could run
          description: pmuctl why says whether a neighbour, its quota or its own threads are the cause.

      # One alert for each event, however many cgroups it is not scheduled in.
      - alert: PmudCountersStarved
        expr: |
          count without (
            cgroup, device, unit, container_id, pod_uid, namespace, pod, container, nested, state
          ) (
            pmud_event_state{state="notScheduled"}
              or ignoring (state)
            pmud:event_running:ratio_rate5m < 0.1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.event }} of the profile {{ $labels.profile }} on {{ $labels.instance }}
            hardly gets a counter, in {{ $value }} cgroups or devices
          description: pmuctl status names the likely holder. Free it, or count fewer events.

      - alert: PmudSampleLoss
        expr: pmud:sample_loss:ratio_rate5m > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The {{ $labels.kind }} sampler of the profile {{ $labels.profile }} on
            {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its samples
          description: Lower Frequency=, or raise LimitMEMLOCK= if pmuctl status says so.

      - alert: PmudProfileUnusable
        expr: pmud_profile_state{state=~"stale|broken"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The profile {{ $labels.profile }} on {{ $labels.instance }} is {{ $labels.state }}
          description: pmuctl status gives the line and the cause.

      # Matches any target that exported pmud_build_info in the last day, whatever its job name.
      - alert: PmudDown
        expr: up == 0 and on (job, instance) last_over_time(pmud_build_info[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: pmud on {{ $labels.instance }} cannot be scraped
          description: The exporter's journal, or the body of its answer, says why.
