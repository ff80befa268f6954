rule_files:
  - rules.yml

scrape_configs:
  - job_name: pmutrace
    scrape_interval: 30s
    # The namespace, pod and container labels name what was measured, not pmutrace itself.
    honor_labels: true
    authorization:
      credentials_file: /etc/prometheus/pmutrace-token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [pmutrace]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=pmutrace
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
