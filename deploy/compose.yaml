# The five services on one machine, with the library in a volume.
#   deploy/make-secrets && docker compose -f deploy/compose.yaml up --build
name: clipmatch

x-environment: &environment
  CLIPMATCH_LISTEN: 0.0.0.0:50051
  CLIPMATCH_TLS_CERT: /run/secrets/tls.crt
  CLIPMATCH_TLS_KEY: /run/secrets/tls.key
  CLIPMATCH_TLS_CA: /run/secrets/tls.crt
  CLIPMATCH_SERVICE_TOKEN_FILE: /run/secrets/service-token

x-service: &service
  image: clipmatch:0.1.0
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 70s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment
  secrets: [tls.crt, tls.key, service-token]
  volumes: [/tmp]

services:
  gateway:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile }
    command:
      - serve
      - gateway
      - --tokens=/run/secrets/tokens.toml
      - --segmentation=segmentation:50051
      - --features=features:50051
      - --index=index:50051
      - --matching=matching:50051
    secrets: [tls.crt, tls.key, service-token, tokens.toml]
    ports: ["127.0.0.1:50051:50051"]
  segmentation:
    <<: *service
    command: [serve, segmentation]
  features:
    <<: *service
    command: [serve, features]
  index:
    <<: *service
    command: [serve, index, --library=/library]
    volumes: [/tmp, "library:/library"]
  matching:
    <<: *service
    command: [serve, matching, --features=features:50051, --index=index:50051]

volumes:
  library:

secrets:
  tls.crt: { file: "${CLIPMATCH_SECRETS:-./secrets}/tls.crt" }
  tls.key: { file: "${CLIPMATCH_SECRETS:-./secrets}/tls.key" }
  service-token: { file: "${CLIPMATCH_SECRETS:-./secrets}/service-token" }
  tokens.toml: { file: "${CLIPMATCH_SECRETS:-./secrets}/tokens.toml" }
