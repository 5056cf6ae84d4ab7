jobs:
  - name: hello
    every: 2s
    command: echo "Hello from $TICKRING_JOB, scheduled at $TICKRING_SCHEDULED_AT"
