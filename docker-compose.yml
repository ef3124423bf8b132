# Elasticsearch and Kibana for rmir, reachable from this machine only. See docs/elasticsearch.md.
#
#   cp .env.example .env    # and choose the two passwords
#   docker compose up --wait
name: rmir

x-elasticsearch-image: &elasticsearch-image docker.elastic.co/elasticsearch/elasticsearch:9.5.5
x-elastic-password: &elastic-password ${ELASTIC_PASSWORD:?copy .env.example to .env and fill it in}
x-kibana-password: &kibana-password ${KIBANA_PASSWORD:?copy .env.example to .env and fill it in}

services:
  elasticsearch:
    image: *elasticsearch-image
    restart: unless-stopped
    ports:
      - 127.0.0.1:${ELASTICSEARCH_PORT:-9200}:9200
    volumes:
      - data:/usr/share/elasticsearch/data
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false" # Nothing leaves this machine.
      xpack.license.self_generated.type: basic
      # The default percentages stop writes on a large disk that still has room.
      cluster.routing.allocation.disk.watermark.low: 3gb
      cluster.routing.allocation.disk.watermark.high: 2gb
      cluster.routing.allocation.disk.watermark.flood_stage: 1gb
      ES_JAVA_OPTS: -Xms${ELASTICSEARCH_HEAP:-1g} -Xmx${ELASTICSEARCH_HEAP:-1g}
      ELASTIC_PASSWORD: *elastic-password
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          curl -fs -u "elastic:$$ELASTIC_PASSWORD"
          "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=5s"
      interval: 10s
      timeout: 10s
      retries: 30

  # Kibana refuses to connect as `elastic`, and its own user starts without a password.
  kibana-user:
    image: *elasticsearch-image
    depends_on:
      elasticsearch:
        condition: service_healthy
    environment:
      ELASTIC_PASSWORD: *elastic-password
      KIBANA_PASSWORD: *kibana-password
    entrypoint: [bash, -c]
    command:
      - >-
        curl -fsS --retry 10 -u "elastic:$$ELASTIC_PASSWORD"
        -H "Content-Type: application/json" -d "{\"password\":\"$$KIBANA_PASSWORD\"}"
        http://elasticsearch:9200/_security/user/kibana_system/_password

  kibana:
    image: docker.elastic.co/kibana/kibana:9.5.5 # Always the version of Elasticsearch.
    restart: unless-stopped
    depends_on:
      kibana-user:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:${KIBANA_PORT:-5601}:5601
    environment:
      ELASTICSEARCH_HOSTS: http://elasticsearch:9200
      ELASTICSEARCH_USERNAME: kibana_system
      ELASTICSEARCH_PASSWORD: *kibana-password
    healthcheck:
      test:
        - CMD-SHELL
        - curl -fs http://localhost:5601/api/status | grep -q '"level":"available"'
      interval: 10s
      timeout: 10s
      retries: 30

volumes:
  data:
