# Scrapes every node that the dashboard lists. `token` is a file beside this one, or a link to it.
global:
  scrape_interval: 10s
scrape_configs:
  - job_name: ray
    authorization: {type: Bearer, credentials_file: token}
    http_sd_configs:
      - url: http://127.0.0.1:8265/api/prometheus/sd
        refresh_interval: 10s
        authorization: {type: Bearer, credentials_file: token}
