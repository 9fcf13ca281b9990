groups:
  - name: gpumemtop
    rules:
      # What is held, less the free part of the pools that are watched: a cache may grow with no leak.
      - record: process:gpumemtop_used_bytes:sum
        expr: |
          gpumemtop_process_outstanding_bytes
            - sum without (pool, device) (gpumemtop_process_pool_reserved_bytes - gpumemtop_process_pool_in_use_bytes)
          or gpumemtop_process_outstanding_bytes

      # The floor has risen in each of three half hours. A warm-up, a single step and a
      # sawtooth all fail that, and lost events are never taken for a leak.
      - alert: GPUMemoryGrowing
        expr: |
          min_over_time(process:gpumemtop_used_bytes:sum[30m])
            - min_over_time(process:gpumemtop_used_bytes:sum[30m] offset 30m) > 64 * 2^20
          and
          min_over_time(process:gpumemtop_used_bytes:sum[30m] offset 30m)
            - min_over_time(process:gpumemtop_used_bytes:sum[30m] offset 1h) > 64 * 2^20
          and
          min_over_time(process:gpumemtop_used_bytes:sum[30m] offset 1h)
            - min_over_time(process:gpumemtop_used_bytes:sum[30m] offset 90m) > 64 * 2^20
          and
          gpumemtop_process_complete == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} ({{ $labels.pid }}) on {{ $labels.instance }} keeps growing, by {{ $value | humanize1024 }}B in half an hour"
          description: "Find the line with: sudo gpumemtop --connect -p {{ $labels.pid }}"

      - alert: GPUOutOfMemory
        expr: increase(gpumemtop_failures_total{reason="out_of_memory"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A GPU allocation ran out of memory on {{ $labels.instance }}"
          description: "See who and why with: sudo gpumemtop dumps -o oom.gmt && gpumemtop report oom.gmt"

      # A process has idle_seconds only on evidence, so a training loop that allocates nothing is safe.
      - alert: GPUMemoryHeldIdle
        expr: |
          (gpumemtop_process_driver_bytes or gpumemtop_process_outstanding_bytes) > 4 * 2^30
          and
          gpumemtop_process_idle_seconds > 2 * 3600
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.process }} ({{ $labels.pid }}) of {{ $labels.user }} on {{ $labels.instance }} holds {{ $value | humanize1024 }}B and has been idle for over 2 hours"
          description: "Look, and signal it with F9, in: sudo gpumemtop --connect -p {{ $labels.pid }}"

      - alert: GPUMemoryTraceLosingEvents
        expr: increase(gpumemtop_lost_events_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "gpumemtop on {{ $labels.instance }} lost events, so some figures are not exact"
          description: "Raise --buffer. gpumemtop_process_complete is 0 for the processes affected."

      - alert: GPUMemoryDumpFailed
        expr: increase(gpumemtop_dumps_total{result="failed"}[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "gpumemtop on {{ $labels.instance }} could not save a dump"
          description: "Its log says why: journalctl -u gpumemtop"
