# Prometheus alerts for shale-server. List this file under rule_files, and
# scrape each server's --metrics address in a job named shale-server.

groups:
  - name: shale-server
    rules:
      - alert: ShaleServerDown
        expr: up{job="shale-server"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its DBs may be unable to read."

      - alert: ShaleServerOutOfSpace
        expr: increase(shale_server_no_space_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses writes. Free its disk, or raise --disk_limit."

      - alert: ShaleServerNearlyFull
        expr: shale_server_stored_bytes > 0.85 * shale_server_capacity_bytes
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used over 85% of its capacity."

      - alert: ShaleServerDiskErrors
        expr: increase(shale_server_disk_errors_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} failed to read, write or sync a file. Check its disk."

      - alert: ShaleServerNearConnectionLimit
        expr: shale_server_connections > 0.9 * shale_server_max_connections
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used over 90% of --max_connections."

      - alert: ShaleServerRefusesConnections
        expr: increase(shale_server_refused_connections_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused connections at a limit."

      - alert: ShaleServerFailedHandshakes
        expr: increase(shale_server_failed_handshakes_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A client of {{ $labels.instance }} keeps using the wrong secret or scheme."

      - alert: ShaleServerAlteredTraffic
        expr: increase(shale_server_altered_connections_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Something between {{ $labels.instance }} and a client alters bytes."

      - alert: ShaleServerLaggingClients
        expr: increase(shale_server_lagging_sessions_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} ended the session of a stalled RDMA client."
