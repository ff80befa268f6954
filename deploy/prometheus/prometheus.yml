rule_files:
  - rules.yml

scrape_configs:
  - job_name: pmutrace
    scrape_interval: 30s
    # The namespace, pod and container labels name what was measured, not pmutrace itself.
    honor_labels: true
    authorization:
      credentials_file: /etc/prometheus/pmutrace-token
    static_configs:
      - targets: ["web1.example:9464", "web2.example:9464"]
