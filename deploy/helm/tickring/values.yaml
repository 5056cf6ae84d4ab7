image:
  # Where you pushed the image that deploy/Dockerfile builds. Required.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 3
# Install the chart once in each datacenter, with the same cluster and servers.
cluster: default
datacenter: default

# A Secret that you make, with the keys `token`, `database`, `etcd` and `redis`: the first admin token, and three URLs.
secret: tickring
# Optional: a Secret of PEM files, mounted at /etc/tickring/tls for those URLs to name.
tlsSecret: ""

# How long a stopping node waits for its calls in flight. The pod is given 30 s more.
graceSeconds: 30
# Peers in every datacenter must reach each pod at this host. For IPv6, "[$(POD_IP)]".
advertiseHost: $(POD_IP)
# For IPv6, "[::]".
listenHost: 0.0.0.0
# More flags for `tickring serve`, and more variables as in a container's `env`.
extraArgs: []
extraEnv: []

# Holds results while the database is unreachable.
spool:
  size: 2Gi
  storageClass: ""

service:
  type: ClusterIP
  port: 7420

# Set no CPU limit: a throttled node fires late, and can lose its leases.
resources:
  requests: {cpu: 250m, memory: 256Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
