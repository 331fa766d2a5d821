# docker compose up --build, then open http://127.0.0.1:3000. See docs/deployment.md.
name: pricer

x-pricer: &pricer
  build: .
  restart: unless-stopped
  read_only: true
  env_file: [{ path: .env, required: false }] # any other PRICER_* setting, such as credentials
  environment:
    PRICER_KAFKA: ${PRICER_KAFKA:-kafka:29092}
    PRICER_REDIS: ${PRICER_REDIS:-redis://redis:6379}
    PRICER_CATALOG: /etc/pricer/catalog.toml
  volumes:
    - ${CATALOG:-./deploy/catalog.toml}:/etc/pricer/catalog.toml:ro

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    # Setting any of these drops all of the image's defaults.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://0.0.0.0:29092,HOST://0.0.0.0:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/29092"]
      interval: 3s
      retries: 30

  redis:
    image: redis:8.10.1
    restart: unless-stopped
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep PONG"]
      interval: 3s
      retries: 30

  worker:
    <<: *pricer
    command: worker --host 0.0.0.0 --port 9400 # not published, so that it can be scaled
    depends_on:
      kafka: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/health')"]
      interval: 5s
      start_period: 60s

  gateway:
    <<: *pricer
    profiles: [gateway] # it needs PRICER_GATEWAY_TOKEN in .env
    command: gateway --host 0.0.0.0 --port 8400
    ports: ["127.0.0.1:8400:8400"]
    depends_on:
      worker: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/health')"]
      interval: 5s
      start_period: 30s

  traffic:
    <<: *pricer
    # Made-up buyers, so the broker is fixed and no credentials are passed: they never reach yours.
    env_file: []
    command: traffic --kafka kafka:29092 --rate 100 --delay 1 --silent 0.3
    depends_on:
      worker: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:9090/-/ready"]
      interval: 5s

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    env_file: [deploy/grafana/grafana.env]
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      PRICER_DASHBOARDS: /etc/pricer/dashboards
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/pricer/dashboards/revenue.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/pricer/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 60s

volumes: { kafka: {}, redis: {}, prometheus: {}, grafana: {} }
