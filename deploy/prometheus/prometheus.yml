global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: turnout # the alerts and the dashboard select on this name
    static_configs:
      - targets: ["api:8700"]
