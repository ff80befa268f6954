groups:
  - name: pmutrace-rates
    rules:
      - record: cgroup:pmutrace_events:rate2m
        expr: rate(pmutrace_events_total[2m])
      - record: cgroup:pmutrace_cpus:rate2m
        expr: sum without (event) (cgroup:pmutrace_events:rate2m{event="cpu-clock"}) / 1e9
      # The mean number of threads that are runnable but have no CPU.
      - record: cgroup:pmutrace_waiting_threads:rate2m
        expr: sum without (event) (cgroup:pmutrace_events:rate2m{event="runqueue-wait"}) / 1e9
      - record: cgroup:pmutrace_instructions_per_cycle:ratio_rate2m
        expr: |
          cgroup:pmutrace_events:rate2m{event="instructions"}
            / ignoring (event) (cgroup:pmutrace_events:rate2m{event="cycles"} > 0)
      - record: cgroup:pmutrace_cache_misses_per_kilo_instruction:ratio_rate2m
        expr: |
          1000 * cgroup:pmutrace_events:rate2m{event="cache-misses"}
            / ignoring (event) (cgroup:pmutrace_events:rate2m{event="instructions"} > 0)

  - name: pmutrace-workloads
    rules:
      - alert: CgroupWaitsForCpu
        expr: |
          cgroup:pmutrace_waiting_threads:rate2m > 0.25
            and cgroup:pmutrace_waiting_threads:rate2m > cgroup:pmutrace_cpus:rate2m / 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} waits for a CPU over half as long as it runs"
          description: "`pmutrace -e runqueue-wait --by-cgroup --by-preemptor` there shows a neighbour or a quota."
      - alert: CgroupIpcDropped
        expr: |
          cgroup:pmutrace_instructions_per_cycle:ratio_rate2m
            < 0.6 * quantile_over_time(0.5, cgroup:pmutrace_instructions_per_cycle:ratio_rate2m[1h] offset 10m)
            and cgroup:pmutrace_cpus:rate2m > 0.25
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} does 40% fewer instructions a cycle than usual"
          description: "Look for a cgroup there whose cache misses rose at the same time."

  - name: pmutrace-health
    rules:
      - alert: PmutraceDown
        expr: up{job="pmutrace"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "pmutrace on {{ $labels.instance }} does not answer"
      - alert: PmutraceLosesData
        expr: rate(pmutrace_lost_total[5m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "pmutrace on {{ $labels.instance }} keeps losing data ({{ $labels.cause }})"
      - alert: PmutraceEventRarelyCounted
        expr: |
          rate(pmutrace_event_running_seconds_total[5m])
            / ignoring (event) group_left rate(pmutrace_measured_seconds_total[5m]) < 0.25
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.instance }} has a counter under a quarter of the time"
          description: "Its values are rough estimates. Measure fewer events, or find what else uses the counters."
      - alert: PmutraceTooManyCgroups
        expr: pmutrace_cgroups >= pmutrace_cgroups_limit
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "pmutrace on {{ $labels.instance }} sums new cgroups as [other]; raise --max-cgroups"
      - alert: PmutraceCannotSave
        expr: increase(pmutrace_recordings_total{outcome="failed"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "pmutrace on {{ $labels.instance }} failed to save a recording; its log says why"
