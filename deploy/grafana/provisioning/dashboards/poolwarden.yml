apiVersion: 1
providers:
  - name: poolwarden
    type: file
    options:
      path: /etc/grafana/dashboards
