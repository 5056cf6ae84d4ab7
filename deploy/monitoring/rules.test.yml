# promtool test rules deploy/monitoring/rules.test.yml
rule_files: [rules.yml]
tests:
  - name: a handover is no alarm, and a paused node that keeps its groups is
    interval: 1m
    input_series:
      - {series: 'tickring_groups{job="tickring", instance="a"}', values: 512 512 1024 1024 1024 512 512 512}
      - {series: 'tickring_groups{job="tickring", instance="b"}', values: 512 0 0 0 0 512 512 512}
      - {series: 'tickring_firing{job="tickring", instance="a"}', values: 1 1 1 1 1 1 1 1}
      - {series: 'tickring_firing{job="tickring", instance="b"}', values: 1 0 0 0 0 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: TickringJobsNotFiring, exp_alerts: []}
      - {eval_time: 4m, alertname: TickringJobsNotFiring, exp_alerts: []}
      - eval_time: 7m
        alertname: TickringJobsNotFiring
        exp_alerts:
          - exp_labels: {job: tickring, severity: critical}
            exp_annotations: {summary: "Only 512 of 1,024 groups are on a node that fires"}
