# Needs three secrets in .env; docs/operating/production.md has the command that makes them.
name: panelsift

x-panelsift: &panelsift
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - kernels:/var/cache/panelsift

x-addresses: &addresses
  PANELSIFT_DATABASE_URL: postgresql://panelsift:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/panelsift
  PANELSIFT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  api:
    <<: *panelsift
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *addresses
      PANELSIFT_API_KEY: ${PANELSIFT_API_KEY:?set it in .env}
      PANELSIFT_WEBHOOK_HOSTS: ${PANELSIFT_WEBHOOK_HOSTS:-}
    ports:
      - ${PANELSIFT_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *probe
      # Not /readyz, which waits for a worker, while workers wait for this service to migrate the database.
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  worker:
    <<: *panelsift
    command: [worker, --concurrency, "${WORKER_SLOTS:-2}"]
    environment: *addresses
    healthcheck:
      <<: *probe
      # Each heartbeat that reaches the database touches the worker's folder.
      test: [CMD-SHELL, "find $${TMPDIR:-/tmp} -maxdepth 1 -name 'panelsift-worker-*' -mmin -1 | grep -q ."]
    depends_on:
      api: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, max_connections=300, -c, max_wal_size=4GB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: panelsift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      # Over TCP, since the server that first sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, panelsift]

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds nothing worth keeping.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

volumes:
  database:
  kernels:
