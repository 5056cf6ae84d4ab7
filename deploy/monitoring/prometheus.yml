# To merge into your own. The rules and the dashboard take each `job` for one cluster.
rule_files: [rules.yml]

scrape_configs:
  - job_name: tickring
    scrape_interval: 15s
    # tickring token create prometheus --role viewer > /etc/prometheus/tickring-token
    authorization: {credentials_file: /etc/prometheus/tickring-token}
    static_configs:
      - targets: ["east-1:7420", "east-2:7420", "west-1:7420"]
