# For `promtool test rules`: every alert fires for the server "ill", and none for
# "well", which is near each threshold or had its trouble long ago.

rule_files:
  - ../../packaging/shale-alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="shale-server", instance="well"}
        values: 1x30
      - series: up{job="shale-server", instance="ill"}
        values: 1x5 0x25
      - series: shale_server_no_space_total{job="shale-server", instance="well"}
        values: 3x30
      - series: shale_server_no_space_total{job="shale-server", instance="ill"}
        values: 0+1x30
      - series: shale_server_stored_bytes{job="shale-server", instance="well"}
        values: 84x30
      - series: shale_server_stored_bytes{job="shale-server", instance="ill"}
        values: 86x30
      - series: shale_server_capacity_bytes{job="shale-server", instance="well"}
        values: 100x30
      - series: shale_server_capacity_bytes{job="shale-server", instance="ill"}
        values: 100x30
      - series: shale_server_disk_errors_total{job="shale-server", instance="well"}
        values: 3x30
      - series: shale_server_disk_errors_total{job="shale-server", instance="ill"}
        values: 0+1x30
      - series: shale_server_connections{job="shale-server", instance="well"}
        values: 90x30
      - series: shale_server_connections{job="shale-server", instance="ill"}
        values: 91x30
      - series: shale_server_max_connections{job="shale-server", instance="well"}
        values: 100x30
      - series: shale_server_max_connections{job="shale-server", instance="ill"}
        values: 100x30
      - series: shale_server_refused_connections_total{job="shale-server", instance="well"}
        values: 3x30
      - series: shale_server_refused_connections_total{job="shale-server", instance="ill"}
        values: 0+1x30
      - series: shale_server_failed_handshakes_total{job="shale-server", instance="well"}
        values: 0x17 1x13
      - series: shale_server_failed_handshakes_total{job="shale-server", instance="ill"}
        values: 0+1x30
      - series: shale_server_altered_connections_total{job="shale-server", instance="well"}
        values: 3x30
      - series: shale_server_altered_connections_total{job="shale-server", instance="ill"}
        values: 0+1x30
      - series: shale_server_lagging_sessions_total{job="shale-server", instance="well"}
        values: 3x30
      - series: shale_server_lagging_sessions_total{job="shale-server", instance="ill"}
        values: 0+1x30
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ShaleServerDown", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerOutOfSpace", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerNearlyFull", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerDiskErrors", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerNearConnectionLimit", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerRefusesConnections", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerFailedHandshakes", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerAlteredTraffic", instance="ill"}', value: 1}
          - {labels: '{alertname="ShaleServerLaggingClients", instance="ill"}', value: 1}
