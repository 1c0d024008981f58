# sluice as separate processes on NATS and ClickHouse. See docs/operations.md for the first steps.
# Every port is on loopback: turn on TLS before you open one to other hosts.
name: sluice

x-sluice: &sluice
  image: sluice
  build: {context: ../.., dockerfile: ops/deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on: [nats, clickhouse]

services:
  nats:
    image: nats:2.15
    command: [--config, /etc/nats/nats.conf]
    environment:
      NATS_PASSWORD_sluice: ${NATS_PASSWORD_sluice:?}
      NATS_PASSWORD_beluga: ${NATS_PASSWORD_beluga:?}
    volumes: ["./nats:/etc/nats:ro", "nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_WRITER_PASSWORD: ${CLICKHOUSE_WRITER_PASSWORD:?}
      CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?}
    volumes: ["./clickhouse/users.xml:/etc/clickhouse-server/users.d/sluice.xml:ro", "clickhouse:/var/lib/clickhouse"]
    ports: ["127.0.0.1:8123:8123", "127.0.0.1:9000:9000"]
    ulimits: {nofile: 262144}
    restart: unless-stopped

  # Also for single commands: docker compose run --rm work apply /etc/sluice/site.yaml
  work:
    <<: *sluice
    command: [work]
    environment:
      SLUICE_NATS_URL: nats://sluice:${NATS_PASSWORD_sluice:?}@nats
      SLUICE_CLICKHOUSE_URL: clickhouse://sluice_writer:${CLICKHOUSE_WRITER_PASSWORD:?}@clickhouse:9000/sluice
      SLUICE_HTTP_ADDR: 0.0.0.0:8642
      SLUICE_HTTP_TOKEN: ${SLUICE_HTTP_TOKEN:?}
    volumes: ["./site.yaml:/etc/sluice/site.yaml:ro"]

  serve:
    <<: *sluice
    command: [serve]
    environment:
      # Only the audit and its alerts need NATS. Without this line, the dashboard can change nothing.
      SLUICE_NATS_URL: nats://sluice:${NATS_PASSWORD_sluice:?}@nats
      SLUICE_CLICKHOUSE_URL: clickhouse://sluice_reader:${CLICKHOUSE_READER_PASSWORD:?}@clickhouse:9000/sluice
      SLUICE_HTTP_ADDR: 0.0.0.0:8642
      SLUICE_HTTP_TOKEN: ${SLUICE_HTTP_TOKEN:?}
    volumes: ["serve:/var/lib/sluice"] # personal tokens and sign-ins
    ports: ["127.0.0.1:8642:8642"]

  # One for each cluster. ./ssh holds its key and known_hosts, and belongs to uid 10001.
  scrape-beluga:
    <<: *sluice
    command: [scrape, --config, /etc/sluice/site.yaml, --cluster, beluga]
    environment:
      SLUICE_NATS_URL: nats://beluga:${NATS_PASSWORD_beluga:?}@nats
    volumes: ["./site.yaml:/etc/sluice/site.yaml:ro", "./ssh:/var/lib/sluice/.ssh:ro"]
    tmpfs: [/tmp]

volumes:
  nats:
  clickhouse:
  serve:
