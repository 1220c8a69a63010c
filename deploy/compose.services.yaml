# The services that compose.yaml and compose.secured.yaml extend.
services:
  bluewatch:
    image: bluewatch:0.1.0
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    restart: unless-stopped

  worker:
    extends:
      service: bluewatch
    command: [worker]
    # A name with no value is taken from the shell or from .env, if it is set there.
    environment:
      BLUEWATCH_PROCEDURE:
      BLUEWATCH_PARAM:
      BLUEWATCH_ALPHA:
      BLUEWATCH_ALLOWANCE:
      BLUEWATCH_NO_ALERTS:
      BLUEWATCH_P_FLOOR:
      BLUEWATCH_P_CEILING:
      BLUEWATCH_SEED:
      BLUEWATCH_LOG_LEVEL:
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://127.0.0.1:9464/readyz")
      interval: 10s
      timeout: 5s
      start_period: 60s
    stop_grace_period: 40s

  prometheus:
    image: prom/prometheus:v3.5.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      start_period: 60s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.5
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one for Grafana's admin, in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/watch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 120s
    restart: unless-stopped
