# A head in a container: `docker compose --file docker/compose.yaml up --detach cpu`, or `gpu`.
name: wq-lab

x-head: &head
  command: [ray, start, --head, --block, --node-ip-address=127.0.0.1, --dashboard-host=0.0.0.0]
  environment:
    RAY_AUTH_TOKEN_PATH: /run/secrets/token
    # This applies to Linux too. Only the dashboard then listens beyond the container's loopback.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: "0"
    RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES: "1000000000"
    # This cluster cannot grow, so a sweep that does not fit is refused, and does not wait.
    WQ_CLUSTER: compose
  ports: ["127.0.0.1:8265:8265"]
  secrets: [token]
  volumes: ["runs:/runs"]
  shm_size: 2gb
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  cpu:
    <<: *head
    profiles: [cpu]
    image: wq-lab:cpu
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  gpu:
    <<: *head
    profiles: [gpu]
    image: wq-lab:gpu
    build: {context: .., dockerfile: docker/Dockerfile, target: gpu}
    gpus: all

secrets:
  token: {environment: RAY_AUTH_TOKEN}

volumes:
  runs: {}
