# docs/metrics.md has the command that runs Prometheus with this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# alerting: {alertmanagers: [static_configs: [targets: ["127.0.0.1:9093"]]]}

scrape_configs:
  # Within a job, a stream's name must mean one camera. So give each cluster, and each daemon whose names
  # clash with another's, a job of its own. The alerts look for jobs whose names start with streamd.
  - job_name: streamd
    static_configs:
      - targets: ["127.0.0.1:9480"] # every daemon itself, and no load balancer
    # With http.token and http.tls:
    # authorization: {credentials_file: /etc/prometheus/streamd-token}
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/streamd-ca.pem}
