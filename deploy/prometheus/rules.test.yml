# promtool test rules rules.test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m
group_eval_order: [pmutrace-rates, pmutrace-workloads, pmutrace-health]

tests:
  - name: ratios, and none for a cgroup that did not run
    interval: 1m
    input_series:
      - {series: 'pmutrace_events_total{event="cycles",cgroup="/a"}', values: 0+120000x10}
      - {series: 'pmutrace_events_total{event="instructions",cgroup="/a"}', values: 0+240000x10}
      - {series: 'pmutrace_events_total{event="cache-misses",cgroup="/a"}', values: 0+1200x10}
      - {series: 'pmutrace_events_total{event="cpu-clock",cgroup="/a"}', values: 0+30000000000x10}
      - {series: 'pmutrace_events_total{event="cycles",cgroup="/idle"}', values: 0x10}
      - {series: 'pmutrace_events_total{event="instructions",cgroup="/idle"}', values: 0x10}
      - {series: 'pmutrace_events_total{event="cache-misses",cgroup="/idle"}', values: 0x10}
    promql_expr_test:
      - expr: cgroup:pmutrace_instructions_per_cycle:ratio_rate2m + 0
        eval_time: 5m
        exp_samples: [{labels: '{cgroup="/a"}', value: 2}]
      - expr: cgroup:pmutrace_cache_misses_per_kilo_instruction:ratio_rate2m + 0
        eval_time: 5m
        exp_samples: [{labels: '{cgroup="/a"}', value: 5}]
      - expr: cgroup:pmutrace_cpus:rate2m + 0
        eval_time: 5m
        exp_samples: [{labels: '{cgroup="/a"}', value: 0.5}]

  - name: a starved cgroup, and not a large one that waits as long
    interval: 1m
    input_series:
      - {series: 'pmutrace_events_total{instance="h",event="cpu-clock",cgroup="/starved"}', values: 0+30000000000x10}
      - {series: 'pmutrace_events_total{instance="h",event="runqueue-wait",cgroup="/starved"}', values: 0+30000000000x10}
      - {series: 'pmutrace_events_total{instance="h",event="cpu-clock",cgroup="/large"}', values: 0+600000000000x10}
      - {series: 'pmutrace_events_total{instance="h",event="runqueue-wait",cgroup="/large"}', values: 0+30000000000x10}
    alert_rule_test:
      - {alertname: CgroupWaitsForCpu, eval_time: 4m}
      - alertname: CgroupWaitsForCpu
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, cgroup: /starved}
            exp_annotations:
              summary: /starved on h waits for a CPU over half as long as it runs
              description: "`pmutrace -e runqueue-wait --by-cgroup --by-preemptor` there shows a neighbour or a quota."

  - name: IPC halves after half an hour; one that was always low is left alone
    interval: 1m
    input_series:
      - {series: 'pmutrace_events_total{instance="h",event="cpu-clock",cgroup="/hit"}', values: 0+60000000000x45}
      - {series: 'pmutrace_events_total{instance="h",event="cycles",cgroup="/hit"}', values: 0+1000x45}
      - {series: 'pmutrace_events_total{instance="h",event="instructions",cgroup="/hit"}', values: 0+2000x30 61000+1000x14}
      - {series: 'pmutrace_events_total{instance="h",event="cpu-clock",cgroup="/low"}', values: 0+60000000000x45}
      - {series: 'pmutrace_events_total{instance="h",event="cycles",cgroup="/low"}', values: 0+1000x45}
      - {series: 'pmutrace_events_total{instance="h",event="instructions",cgroup="/low"}', values: 0+300x45}
    alert_rule_test:
      - {alertname: CgroupIpcDropped, eval_time: 33m}
      - alertname: CgroupIpcDropped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, cgroup: /hit}
            exp_annotations:
              summary: /hit on h does 40% fewer instructions a cycle than usual
              description: Look for a cgroup there whose cache misses rose at the same time.

  - name: one sick host beside a healthy one
    interval: 1m
    input_series:
      - {series: 'up{job="pmutrace",instance="sick"}', values: 0x20}
      - {series: 'up{job="pmutrace",instance="well"}', values: 1x20}
      - {series: 'pmutrace_lost_total{instance="sick",cause="samples"}', values: 0+5x20}
      - {series: 'pmutrace_lost_total{instance="well",cause="samples"}', values: 0 0 9x18}
      - {series: 'pmutrace_measured_seconds_total{instance="sick"}', values: 0+60x20}
      - {series: 'pmutrace_event_running_seconds_total{instance="sick",event="cycles"}', values: 0+6x20}
      - {series: 'pmutrace_event_running_seconds_total{instance="sick",event="cpu-clock"}', values: 0+60x20}
      - {series: 'pmutrace_cgroups{instance="sick"}', values: 5000x20}
      - {series: 'pmutrace_cgroups_limit{instance="sick"}', values: 5000x20}
      - {series: 'pmutrace_cgroups{instance="well"}', values: 80x20}
      - {series: 'pmutrace_cgroups_limit{instance="well"}', values: 5000x20}
      - {series: 'pmutrace_recordings_total{instance="sick",outcome="failed"}', values: 0x15 1x4}
      - {series: 'pmutrace_recordings_total{instance="well",outcome="saved"}', values: 0x15 1x4}
    alert_rule_test:
      - alertname: PmutraceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: pmutrace, instance: sick}
            exp_annotations: {summary: pmutrace on sick does not answer}
      - alertname: PmutraceLosesData
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick, cause: samples}
            exp_annotations: {summary: pmutrace on sick keeps losing data (samples)}
      - alertname: PmutraceEventRarelyCounted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick, event: cycles}
            exp_annotations:
              summary: cycles on sick has a counter under a quarter of the time
              description: Its values are rough estimates. Measure fewer events, or find what else uses the counters.
      - alertname: PmutraceTooManyCgroups
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick}
            exp_annotations: {summary: "pmutrace on sick sums new cgroups as [other]; raise --max-cgroups"}
      - alertname: PmutraceCannotSave
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, outcome: failed}
            exp_annotations: {summary: pmutrace on sick failed to save a recording; its log says why}
