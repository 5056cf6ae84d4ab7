# docs/monitoring.md says what to do about each alert.
groups:
  - name: tickring
    rules:
      - alert: TickringJobsNotFiring
        expr: sum by (job) (tickring_groups * tickring_firing) < 1024
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Only {{ $value }} of 1,024 groups are on a node that fires"}
      - alert: TickringAbsent
        expr: absent(tickring_firing)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No Tickring node answers"}
      - alert: TickringNodeDown
        expr: up{job=~"tickring.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: TickringServerUnreachable
        expr: tickring_healthy{subject=~"database|etcd|redis|network|probes"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has trouble with its {{ $labels.subject }}"}
      - alert: TickringClockWrong
        expr: tickring_healthy{subject="clock"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.instance }} is over 2 s from the database's"}
      - alert: TickringSwitchUnreadable
        expr: min by (job) (tickring_healthy{subject="switch"}) == 0
        labels: {severity: warning}
        annotations: {summary: "A datacenter's switch in etcd is neither on nor off"}
      - alert: TickringResultsNotRecorded
        expr: tickring_journal_lag_seconds > 60
        labels: {severity: warning}
        annotations: {summary: "Results on {{ $labels.instance }} have waited {{ $value | humanizeDuration }}"}
      - alert: TickringSpoolFull
        expr: tickring_healthy{subject="spool"} == 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has paused because its spool is full"}
      - alert: TickringLate
        expr: tickring_healthy{subject="lateness"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Fires on {{ $labels.instance }} are starting over 2 s late"}
      - alert: TickringFiresMissed
        expr: sum by (job, state) (increase(tickring_runs_total{state=~"missed|unknown"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Runs have ended as {{ $labels.state }}"}
      - alert: TickringAlertsUndelivered
        expr: increase(tickring_alert_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has failed to send its own alerts"}
