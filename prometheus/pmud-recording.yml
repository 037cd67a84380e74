# Recording rules for pmuctl-serve(1). pmud-alerts.yml needs them.
groups:
  - name: pmud-recording
    rules:
      # Totals that lack part of the last five minutes. One that has missed time stays partial for
      # good, but its rate is sound again once it misses no more.
      - record: pmud:event_doubtful:max5m
        expr: |
          max without (state) (
            max_over_time(pmud_event_state{state!~"counted|estimated|partial"}[5m])
            or
            max_over_time(pmud_event_state{state="partial"}[5m])
              unless ignoring (state)
                (
                  pmud_event_missed_seconds_total == pmud_event_missed_seconds_total offset 5m
                  and count_over_time(pmud_event_missed_seconds_total[5m])
                    >= ignoring (state) count_over_time(pmud_event_state{state="partial"}[5m])
                )
          )

      # For each profile, with descendants. To add cgroups up, take the next rule.
      - record: pmud:events:rate5m
        expr: rate(pmud_events_total[5m]) unless pmud:event_doubtful:max5m

      # Each event once, so these add up by any label. Absent where every profile is in doubt.
      - record: pmud:self_events:rate5m
        expr: |
          sum without (exporter_start) (rate(pmud_self_events_total[5m]))
            and ignoring (profile, nested) pmud:events:rate5m

      - record: pmud:device_events:rate5m
        expr: rate(pmud_device_events_total[5m]) unless pmud:event_doubtful:max5m

      # Absent for an idle cgroup, and where either rate is in doubt.
      - record: pmud:instructions_per_cycle:ratio_rate5m
        expr: |
          pmud:events:rate5m{event="instructions"}
            / ignoring (event)
          (pmud:events:rate5m{event="cycles"} > 0)

      # The share of its runnable time in which a cgroup had no CPU, throttled time included. Absent
      # for an idle cgroup.
      - record: pmud:cpu_wait:ratio_rate5m
        expr: |
          pmud:events:rate5m{event="run-delay"}
            /
          (
            pmud:events:rate5m{event="run-delay"}
              + ignoring (event) group_left () pmud:events:rate5m{event="cpu-clock"} > 0
          )

      # Only for events that have ever been multiplexed.
      - record: pmud:event_running:ratio_rate5m
        expr: |
          rate(pmud_event_running_seconds_total[5m])
            /
          (rate(pmud_event_enabled_seconds_total[5m]) > 0)

      - record: pmud:sample_loss:ratio_rate5m
        expr: |
          rate(pmud_sampler_lost_samples_total[5m])
            /
          (
            rate(pmud_sampler_lost_samples_total[5m])
              + rate(pmud_sampler_received_samples_total[5m]) > 0
          )

      - record: pmud:memory_latency_cycles:p99_rate5m
        expr: histogram_quantile(0.99, rate(pmud_memory_latency_cycles_bucket[5m])) > 0
