global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: socialjgcf
    authorization:
      credentials_file: /tmp/api-key
    static_configs:
      - targets: ["api:8000"]
