# Settings for `tickring serve --config FILE`. As it stands, it is one node on SQLite that only this host can reach.
# Each key is also a flag and a TICKRING_… variable, and those win. Give whatever holds a password as a variable:
# under systemd, in /etc/tickring/node.env with mode 600. Values shown are the defaults, or else examples.

# One port serves gRPC, REST, the console and peers. A cluster across hosts needs 0.0.0.0:7420.
listen: 127.0.0.1:7420
# Holds SQLite, the spool, the first admin token and the key of the secrets. The systemd unit sets it by a flag.
#data_dir: /var/lib/tickring
# Unique in its cluster. Default: the host's name.
#node: east-1
# Lets whoever may apply a job run shell commands as this node's user. Prefer a worker.
#allow_commands: false

## Cluster: all three servers, or none. docs/etcd-and-redis.md has the forms for logins, TLS and failover.
#database: postgres://tickring@db.internal/tickring
#etcd: http://etcd-1.internal:2379,http://etcd-2.internal:2379,http://etcd-3.internal:2379
#redis: redis://redis.internal:6379
# Keeps clusters that share etcd and Redis apart. Each needs a database of its own.
#cluster: default
# Where peers reach this node. Default: the address by which it reaches etcd.
#advertise: http://east-1.internal:7420
# Where async jobs call back. Name a load balancer, so that a callback outlives the node.
#public_url: https://tickring.internal
# Name this node's datacenter, or list every datacenter's ranges, so that one file serves all nodes.
#datacenter: east
#datacenters: {east: [10.1.0.0/16], west: [10.2.0.0/16]}
# The node fires only while all of these answer. Name what its jobs cannot do without.
#probe: ["tcp://zookeeper.internal:2181", "http://registry.internal/health"]
# Bytes of results kept on disk while the database is down. Past this, firing pauses.
#spool_limit: 1073741824

## Calls
# How long a stopping node waits for calls in flight. Its supervisor must wait 30 s longer.
#grace: 30s
# Attempts in flight from this node, and to one host. Lower limits spare memory and targets, and make bursts later.
#max_runs: 1000000
#max_calls_per_host: 16384
# Jobs may not call link-local addresses, nor these, unless they are allowed.
#deny_address: [127.0.0.0/8]
#allow_address: [127.0.0.2/32]

## History, for each job. More costs room in the database.
#keep_runs: 1000
#keep_failures: 100
#keep_for: 90d

## Security
# Without TLS, tokens cross the network in the clear.
#tls_cert: /etc/tickring/cert.pem
#tls_key: /etc/tickring/key.pem
# The authority of the peers' certificates. Default: the system's.
#tls_ca: /etc/tickring/ca.pem
# Seals stored secrets, and must be the same on every node. Default: made, and shared through etcd.
#secret_key: 32 OR MORE RANDOM CHARACTERS

## Alerts, traces and logs
#smtp: smtps://mail.internal
#mail_from: tickring@example.com
#otlp: http://localhost:4318
# The share of runs that are traced. Lower it if there are thousands a second.
#trace_ratio: 1
# text or json; error, warn, info or debug.
#log_format: text
#log_level: info
