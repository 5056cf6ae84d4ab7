# Three nodes in two datacenters, on one host, with one etcd, Redis and PostgreSQL that only they can reach.
#
#   export TICKRING_TOKEN=$(openssl rand -hex 24) SERVER_PASSWORD=$(openssl rand -hex 24)
#   docker compose --file deploy/compose.yaml up --build --wait
#   tickring nodes
#
# Keep both values: the database holds on to the first password that it was given.
name: tickring

x-settings: &settings
  TICKRING_TOKEN: ${TICKRING_TOKEN:?set it to a long random text, the first admin token}
  TICKRING_DATABASE: postgres://tickring:${SERVER_PASSWORD:?set it to a long random text}@postgres:5432/tickring
  TICKRING_REDIS: redis://:${SERVER_PASSWORD}@redis:6379
  TICKRING_ETCD: http://etcd:2379

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *settings
  networks: [default, servers]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    etcd: {condition: service_healthy}
  healthcheck: {test: [CMD, tickring, nodes], interval: 5s}
  # Longer than --grace, so that calls in flight end and are recorded.
  stop_grace_period: 60s
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-server: &server
  networks: [servers]
  restart: unless-stopped

services:
  east-1:
    <<: *node
    command: serve --node east-1 --datacenter east --advertise http://east-1:7420
    ports: ["127.0.0.1:7420:7420"]
    volumes: [east-1:/var/lib/tickring]
  east-2:
    <<: *node
    command: serve --node east-2 --datacenter east --advertise http://east-2:7420
    ports: ["127.0.0.1:7421:7420"]
    volumes: [east-2:/var/lib/tickring]
  west-1:
    <<: *node
    command: serve --node west-1 --datacenter west --advertise http://west-1:7420
    ports: ["127.0.0.1:7422:7420"]
    volumes: [west-1:/var/lib/tickring]

  postgres:
    <<: *server
    image: postgres:17
    environment: {POSTGRES_USER: tickring, POSTGRES_PASSWORD: "${SERVER_PASSWORD}"}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=tickring], interval: 2s, retries: 30}
  redis:
    <<: *server
    image: redis:7
    # Claims last 30 s, so nothing needs to reach the disk.
    command: [redis-server, --save, "", --requirepass, "${SERVER_PASSWORD}"]
    environment: {REDISCLI_AUTH: "${SERVER_PASSWORD}"}
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s, retries: 30}
  etcd:
    <<: *server
    # Debian's build, which is the one that the tests run.
    build:
      dockerfile_inline: |
        FROM debian:bookworm-slim
        RUN apt-get update && apt-get install --yes --no-install-recommends etcd-server etcd-client
    command: >-
      etcd --data-dir /etcd --auto-compaction-retention 1h
      --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://etcd:2379
    volumes: [etcd:/etcd]
    healthcheck: {test: [CMD, etcdctl, endpoint, health], interval: 2s, retries: 30}

networks:
  servers: {internal: true}

volumes:
  east-1:
  east-2:
  west-1:
  postgres:
  etcd:
