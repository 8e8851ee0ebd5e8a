# From the repository's root, the image for the sensor and the sidecar, and the smaller one for a fleet:
#   docker build -f deploy/Dockerfile -t interlock:0.1.0 .
#   docker build -f deploy/Dockerfile --target proxy -t interlock-proxy:0.1.0 .

FROM debian:12-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN python3 -m venv /opt/interlock && /opt/interlock/bin/pip install --no-cache-dir /source

FROM debian:12-slim AS proxy
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 --mode 0700 /var/lib/interlock
COPY --from=build /opt/interlock /opt/interlock
ENV PATH=/opt/interlock/bin:$PATH INTERLOCK_HOME=/var/lib/interlock
USER 65532:65532
ENTRYPOINT ["interlock"]

FROM proxy
USER 0
# bcc comes from the distribution, and the sensor's loader runs it under /usr/bin/python3.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-bpfcc util-linux \
    && rm -rf /var/lib/apt/lists/*
# The DaemonSet asks for root. Nothing else needs it.
USER 65532:65532
