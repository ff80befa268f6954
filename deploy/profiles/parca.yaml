object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: pmutrace
    # Parca asks for ?seconds= of the whole interval, so the timeout has to be longer.
    scrape_interval: 10s
    scrape_timeout: 15s
    normalized_addresses: true
    authorization:
      credentials_file: /etc/parca/pmutrace-token
    static_configs:
      - targets: ["web1.example:9464", "web2.example:9464"]
    profiling_config:
      pprof_config:
        pmutrace: {enabled: true, delta: true, path: /debug/pprof/fleet}
        # Go's profiles, which Parca scrapes unless told otherwise.
        process_cpu: {enabled: false}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
