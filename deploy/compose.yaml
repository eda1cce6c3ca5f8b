# Put SPANWATCH_HOST and POSTGRES_PASSWORD in deploy/.env. See docs/deployment.md.
name: spanwatch

x-spanwatch: &spanwatch
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    target: server
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  environment:
    # The database has no published port, so its traffic stays on this project's own network.
    SPANWATCH_DATABASE_URL: postgresql://spanwatch@postgres/spanwatch?sslmode=prefer
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: [postgres:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: spanwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spanwatch]
      interval: 3s
      retries: 40

  setup:
    <<: *spanwatch
    restart: "no"
    command: [setup, --host, "${SPANWATCH_HOST:?set it in deploy/.env}", --listen, 0.0.0.0, --public-http-port, "443"]
    depends_on:
      postgres: {condition: service_healthy}

  # spanwatch runs Mosquitto itself, so that it can add and cut off devices and renew the certificate.
  mosquitto:
    <<: *spanwatch
    command: [serve, --no-worker, --no-dashboard]
    ports: ["8883:8883"]
    ulimits: {nofile: 65536}
    depends_on: &after-setup
      setup: {condition: service_completed_successfully}

  worker:
    <<: *spanwatch
    command: [worker, --broker-address, mosquitto]
    deploy: {replicas: 2}
    depends_on: *after-setup

  dashboard:
    <<: *spanwatch
    command: [dashboard]
    ports: ["443:8501"]
    depends_on: *after-setup

volumes:
  data:
  postgres:
