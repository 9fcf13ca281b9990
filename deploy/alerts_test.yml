# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: only the leak is growth
    interval: 1m
    input_series:
      - series: gpumemtop_process_outstanding_bytes{instance="node7", pid="1", process="leak"}
        values: 0+10485760x180
      - series: gpumemtop_process_outstanding_bytes{instance="node7", pid="2", process="warm-up"}
        values: 0+1073741824x20 21474836480x160
      - series: gpumemtop_process_outstanding_bytes{instance="node7", pid="3", process="sawtooth"}
        values: 0+104857600x44 0+104857600x44 0+104857600x44 0+104857600x45
      - series: gpumemtop_process_outstanding_bytes{instance="node7", pid="4", process="one-step"}
        values: 1073741824x60 8589934592x120
      - series: gpumemtop_process_outstanding_bytes{instance="node7", pid="5", process="lossy"}
        values: 0+10485760x180
      - {series: 'gpumemtop_process_complete{instance="node7", pid="1", process="leak"}', values: 1x180}
      - {series: 'gpumemtop_process_complete{instance="node7", pid="2", process="warm-up"}', values: 1x180}
      - {series: 'gpumemtop_process_complete{instance="node7", pid="3", process="sawtooth"}', values: 1x180}
      - {series: 'gpumemtop_process_complete{instance="node7", pid="4", process="one-step"}', values: 1x180}
      - {series: 'gpumemtop_process_complete{instance="node7", pid="5", process="lossy"}', values: 0x180}
    promql_expr_test:
      - expr: count by (process) (count_over_time(ALERTS{alertstate="firing"}[3h]))
        eval_time: 3h
        exp_samples:
          - {labels: '{process="leak"}', value: 1}
    alert_rule_test:
      - {alertname: GPUMemoryGrowing, eval_time: 1h}
      - alertname: GPUMemoryGrowing
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, instance: node7, pid: "1", process: leak}
            exp_annotations:
              summary: leak (1) on node7 keeps growing, by 300MiB in half an hour
              description: "Find the line with: sudo gpumemtop --connect -p 1"

  - name: in a watched pool, only what is in use can grow
    interval: 1m
    input_series:
      - {series: 'gpumemtop_process_outstanding_bytes{process="cache"}', values: 1073741824+10485760x180}
      - {series: 'gpumemtop_process_pool_reserved_bytes{process="cache", pool="pytorch", device="0"}', values: 1073741824+10485760x180}
      - {series: 'gpumemtop_process_pool_in_use_bytes{process="cache", pool="pytorch", device="0"}', values: 536870912x180}
      - {series: 'gpumemtop_process_outstanding_bytes{process="tensors"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_pool_reserved_bytes{process="tensors", pool="xla", device="0"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_pool_in_use_bytes{process="tensors", pool="xla", device="0"}', values: 0+10485760x180}
      - {series: 'gpumemtop_process_complete{process="cache"}', values: 1x180}
      - {series: 'gpumemtop_process_complete{process="tensors"}', values: 1x180}
    promql_expr_test:
      - expr: count by (process) (count_over_time(ALERTS{alertstate="firing"}[3h]))
        eval_time: 3h
        exp_samples:
          - {labels: '{process="tensors"}', value: 1}

  - name: failures, losses and dumps fire, and then clear
    interval: 1m
    input_series:
      - {series: 'gpumemtop_failures_total{instance="node7", reason="out_of_memory"}', values: 0x10 1x90}
      - {series: 'gpumemtop_failures_total{instance="node7", reason="other"}', values: 0+1x100}
      - {series: 'gpumemtop_lost_events_total{instance="node7"}', values: 0x10 500x90}
      - {series: 'gpumemtop_dumps_total{instance="node7", result="failed"}', values: 0x10 1x90}
      - {series: 'gpumemtop_dumps_total{instance="node7", result="saved"}', values: 0+1x100}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m}
      - expr: count by (alertname) (ALERTS{alertstate="firing", instance="node7"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="GPUOutOfMemory"}', value: 1}
          - {labels: '{alertname="GPUMemoryTraceLosingEvents"}', value: 1}
          - {labels: '{alertname="GPUMemoryDumpFailed"}', value: 1}
      - {expr: ALERTS, eval_time: 90m}

  - name: only a large holder that is known to be idle
    interval: 1m
    input_series:
      - {series: 'gpumemtop_process_driver_bytes{process="notebook"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_idle_seconds{process="notebook"}', values: 0+60x180}
      - {series: 'gpumemtop_process_outstanding_bytes{process="no-driver"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_idle_seconds{process="no-driver"}', values: 0+60x180}
      - {series: 'gpumemtop_process_driver_bytes{process="busy"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_idle_seconds{process="busy"}', values: 0x180}
      - {series: 'gpumemtop_process_driver_bytes{process="no-evidence"}', values: 21474836480x180}
      - {series: 'gpumemtop_process_driver_bytes{process="small"}', values: 536870912x180}
      - {series: 'gpumemtop_process_idle_seconds{process="small"}', values: 0+60x180}
    promql_expr_test:
      - expr: count by (process) (ALERTS{alertname="GPUMemoryHeldIdle"})
        eval_time: 3h
        exp_samples:
          - {labels: '{process="notebook"}', value: 1}
          - {labels: '{process="no-driver"}', value: 1}
      - {expr: 'ALERTS{alertname="GPUMemoryHeldIdle"}', eval_time: 1h}
