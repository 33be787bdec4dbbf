# For docker-compose.yml. Elsewhere, take only rules/.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - rules/*.yml
scrape_configs:
  - job_name: poolwarden
    static_configs:
      - targets: ["poolwarden:9464"]
