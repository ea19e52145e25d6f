global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kite
    file_sd_configs:
      - files: [targets.json] # written by `kite export_units`
