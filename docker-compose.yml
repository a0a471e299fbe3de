# `docker compose up` trains on generated data and serves it at http://127.0.0.1:8000.
# For your own files: DATA=./my-folder docker compose up
name: socialjgcf

x-state: &state
  SOCIALJGCF_STATE: redis://redis:6379
  SOCIALJGCF_MODELS: /models

services:
  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --dir, /data]
    volumes: ["state:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 2s
      retries: 60
    restart: unless-stopped

  trainer:
    build: { context: ., target: train }
    entrypoint: [sh, -ec]
    command:
      - |
        [ -n "$$OWN_DATA" ] || [ -e /data/items.csv ] || socialjgcf demo --data-only --folder /data
        for file in /data/interactions.* /data/friends.* /data/items.*; do
          name=$${file##*/}
          [ ! -e "$$file" ] || set -- "$$@" "--$${name%%.*}" "$$file"
        done
        exec socialjgcf train "$$@"
    environment:
      <<: *state
      OWN_DATA: ${DATA:-}
      SOCIALJGCF_EVERY: ${SOCIALJGCF_EVERY:-6h}
      SOCIALJGCF_KEEP: ${SOCIALJGCF_KEEP:-5}
    volumes: ["models:/models", "${DATA:-demo-data}:/data${DATA:+:ro}"]
    depends_on:
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, test, -s, /models/active.txt]
      interval: 10s
      start_period: 1h
    init: true
    restart: unless-stopped

  api:
    build: { context: ., target: serve }
    # A key is optional because the port is published on this machine's loopback only.
    command: [serve, --host, 0.0.0.0, --allow-keyless, --wait-for-model]
    environment:
      <<: *state
      SOCIALJGCF_API_KEY: ${SOCIALJGCF_API_KEY:-}
      SOCIALJGCF_WORKERS: ${SOCIALJGCF_WORKERS:-2}
    ports: ["127.0.0.1:${SOCIALJGCF_PORT:-8000}:8000"]
    volumes: ["models:/models:ro"]
    depends_on:
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 1h
    stop_grace_period: 15s
    restart: unless-stopped

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    entrypoint: [sh, -ec]
    command:
      - |
        printf %s "$$SOCIALJGCF_API_KEY" > /tmp/api-key
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    environment:
      SOCIALJGCF_API_KEY: ${SOCIALJGCF_API_KEY:-none}
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    restart: unless-stopped

volumes:
  state:
  models:
  demo-data:
  metrics:
