# From the top of the clone: docker build --file docker/Dockerfile --target gpu --tag wq-lab:gpu .
# The targets are cpu, gpu and isaacsim. CUDA comes from wheels, and its driver from the host.

# Ray needs one Python on every node, down to the patch, so a cluster uses one image throughout.
FROM python:3.14.8-slim-bookworm AS base
# rsl-rl imports git. Ray's VM launcher uses ssh and rsync, and KubeRay's probes wget.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends git openssh-client rsync wget \
	&& rm -rf /var/lib/apt/lists/* \
	&& pip install --no-cache-dir uv==0.14.0 \
	&& useradd --create-home --no-log-init --shell /bin/bash --uid 1000 wq \
	&& install --directory --owner wq --group wq /runs
ENV HOME=/home/wq \
	PATH=/home/wq/venv/bin:$PATH \
	RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
	RAY_JOB_STOP_WAIT_TIME_S=30 \
	RAY_USAGE_STATS_ENABLED=0 \
	RAY_USAGE_STATS_REPORT_URL=disabled \
	UV_COMPILE_BYTECODE=1 \
	UV_NO_CACHE=1
WORKDIR /runs
CMD ["wq", "--help"]

FROM base AS base-gpu
# Isaac Lab accepts only Python 3.12.
COPY --from=python:3.12.12-slim-bookworm /usr/local /usr/local
# Isaac Lab's libraries link to these, though nothing is drawn.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends libgl1 libglib2.0-0 libgomp1 libopengl0 \
	&& rm -rf /var/lib/apt/lists/*

FROM base-gpu AS isaacsim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends libegl1 libglu1-mesa libvulkan1 libxt6 \
	&& rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=all
USER 1000:1000
RUN --mount=target=/src /src/docker/install.sh isaacsim /home/wq

FROM base-gpu AS gpu
USER 1000:1000
RUN --mount=target=/src /src/docker/install.sh gpu /home/wq

FROM base AS cpu
USER 1000:1000
# PyTorch's CPU build spares the 3 GB of CUDA libraries.
RUN --mount=target=/src /src/docker/install.sh cpu /home/wq --torch-backend=cpu
