global:
  scrape_interval: 5s
  scrape_timeout: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: pricer
    # Compose gives this name one address for each worker, however many there are.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9400, refresh_interval: 5s }
