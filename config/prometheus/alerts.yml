# Alert rules for Headgate. List this file under rule_files in prometheus.yml, and name the scrape
# job "headgate". docs/operations.md has the cure for each.
groups:
  - name: headgate
    rules:
      - alert: HeadgateDown
        expr: up{job="headgate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer: its traffic may be unlimited or cut"

      - alert: HeadgateLinkDown
        expr: headgate_port_link_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.port }} port of {{ $labels.instance }} has no link"

      - alert: HeadgatePortNotPromiscuous
        expr: headgate_port_promiscuous == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.port }} port of {{ $labels.instance }} drops unicast frames"

      - alert: HeadgateLosesFrames
        expr: >-
          sum without (port) (rate(headgate_port_receive_missed_total[5m])
            + rate(headgate_port_transmit_dropped_total[5m]))
          > 0.001 * sum without (port) (rate(headgate_port_receive_packets_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses more than one frame in a thousand"

      - alert: HeadgateWorkerBusy
        expr: rate(headgate_worker_busy_seconds_total[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is over 80% busy"

      - alert: HeadgateTableNearlyFull
        expr: headgate_table_entries / headgate_table_capacity_entries > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.table }} table of {{ $labels.instance }} is over 90% full"

      - alert: HeadgateTrafficUnread
        expr: rate(headgate_uninspected_total{reason="table_full"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} passes connections unread, for want of table room"

      - alert: HeadgateRedisDown
        expr: headgate_redis_configured == 1 and headgate_redis_connected == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost Redis, and shared rules follow on_failure"

      - alert: HeadgateRefusesMostRequests
        expr: >-
          sum without (verdict) (rate(headgate_requests_total{verdict="refused"}[5m]))
          / (sum without (verdict) (rate(headgate_requests_total[5m])) > 1) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses most requests: a flood, or too tight a rule"

      - alert: HeadgateReloadFailed
        expr: headgate_last_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its file and runs the rules that it had before"

      - alert: HeadgateDecisionLogFails
        expr: rate(headgate_decision_log_records_total{result="lost"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its decision log"

      - alert: HeadgateDenyFileFails
        expr: headgate_failing_deny_files > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read a deny file, and keeps its last good list"
