# PostgreSQL, Temporal, its UI and two workers. See docs/deployment.md.
#
# Whoever reaches Temporal or its UI can approve a command, and the agent's own
# commands run on this network. So Temporal needs a client certificate, and the
# UI is on a network of its own, behind a password.
name: harness

x-harness: &harness
  build: .
  pull_policy: build
  security_opt: ["no-new-privileges:true"]

x-temporal-client: &temporal-client
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_TLS_CLIENT_CERT_PATH: /secrets/cert.pem
  TEMPORAL_TLS_CLIENT_KEY_PATH: /secrets/key.pem
  TEMPORAL_TLS_SERVER_CA_CERT_PATH: /secrets/ca.pem

services:
  worker:
    <<: *harness
    command: [worker, --workspace, /workspace, --listen, "0.0.0.0:9464"]
    deploy: {replicas: 2}
    init: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 40s # running calls get 30 s
    environment:
      <<: *temporal-client
      HARNESS_STORE: postgres://agents@postgres/harness?sslmode=disable&passfile=/secrets/pgpass
      HARNESS_PROTECT: /secrets
      # These come from your shell or from .env.
      HARNESS_ENDPOINT:
      HARNESS_MODEL:
      OPENAI_BASE_URL:
      OPENAI_API_KEY:
      TAVILY_API_KEY:
      TINYFISH_API_KEY:
    extra_hosts: ["host.docker.internal:host-gateway"]
    networks: [workers]
    volumes: ["workspace:/workspace", "worker-secrets:/secrets:ro"]
    depends_on:
      namespace: {condition: service_completed_successfully}

  postgres:
    image: postgres:16.15
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: postgres
      POSTGRES_PASSWORD_FILE: /secrets/password
    networks: [workers]
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-secrets:/secrets:ro
      - ./deploy/databases.sh:/docker-entrypoint-initdb.d/databases.sh:ro
    healthcheck:
      # Over TCP, since the image's first, temporary server has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets: {condition: service_completed_successfully}

  temporal:
    image: temporalio/server:1.32.1
    restart: unless-stopped
    command: [sh, /deploy/temporal.sh, /etc/temporal/tuned.yaml, /etc/temporal/entrypoint.sh]
    environment:
      BIND_ON_IP: 0.0.0.0
    ports: ["127.0.0.1:7233:7233"]
    networks: [workers, ui]
    volumes:
      - temporal-secrets:/secrets:ro
      - ./deploy:/deploy:ro
      - ./worker/embedded/dynamicconfig.yaml:/etc/temporal/tuned.yaml:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      start_period: 60s
    depends_on:
      schema: {condition: service_completed_successfully}

  ui:
    image: temporalio/ui:2.55.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_TLS_CA: /secrets/ca.pem
      TEMPORAL_TLS_CERT: /secrets/cert.pem
      TEMPORAL_TLS_KEY: /secrets/key.pem
      TEMPORAL_TLS_SERVER_NAME: temporal
      TEMPORAL_TLS_ENABLE_HOST_VERIFICATION: "true"
      TEMPORAL_CSRF_COOKIE_INSECURE: "true" # the gate speaks plain HTTP, on loopback
    networks: [ui]
    volumes: ["ui-secrets:/secrets:ro"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s
      start_period: 30s
    depends_on:
      temporal: {condition: service_healthy}

  gate:
    image: nginxinc/nginx-unprivileged:1.30.5-alpine
    restart: unless-stopped
    user: "1000:1000"
    entrypoint: [nginx, -e, stderr, -c, /etc/nginx/gate.conf]
    ports: ["127.0.0.1:8080:8080"]
    networks: [ui]
    volumes: ["gate-secrets:/secrets:ro", "./deploy/gate.conf:/etc/nginx/gate.conf:ro"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s
    depends_on:
      ui: {condition: service_healthy, restart: true}

  # These three run to their end at each start.
  secrets:
    <<: *harness
    user: root # new volumes are root's
    network_mode: none
    entrypoint: [sh, -c, "sh /deploy/secrets.sh /secrets && chown -R 1000:1000 /secrets"]
    healthcheck: {disable: true}
    volumes:
      - ./deploy:/deploy:ro
      - postgres-secrets:/secrets/postgres
      - temporal-secrets:/secrets/temporal
      - worker-secrets:/secrets/worker
      - ui-secrets:/secrets/ui
      - gate-secrets:/secrets/gate

  schema:
    image: temporalio/admin-tools:1.32.1
    entrypoint: [sh, /deploy/schema.sh]
    networks: [workers]
    volumes: ["temporal-secrets:/secrets:ro", "./deploy:/deploy:ro"]
    depends_on:
      postgres: {condition: service_healthy}

  namespace:
    image: temporalio/admin-tools:1.32.1
    entrypoint: [sh, /deploy/namespace.sh]
    environment: *temporal-client
    networks: [workers]
    volumes: ["worker-secrets:/secrets:ro", "./deploy:/deploy:ro"]
    depends_on:
      temporal: {condition: service_healthy}

networks:
  workers:
  ui:

volumes:
  postgres:
  workspace:
  postgres-secrets:
  temporal-secrets:
  worker-secrets:
  ui-secrets:
  gate-secrets:
