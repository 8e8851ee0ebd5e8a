# One image for the sensor and the sidecar. From the repository's root:
#   docker build -f deploy/Dockerfile -t interlock:0.1.0 .

FROM debian:12-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN python3 -m venv /opt/interlock && /opt/interlock/bin/pip install --no-cache-dir /source

FROM debian:12-slim
# bcc comes from the distribution, and the sensor's loader runs it under /usr/bin/python3.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-bpfcc util-linux \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 --mode 0700 /var/lib/interlock
COPY --from=build /opt/interlock /opt/interlock
ENV PATH=/opt/interlock/bin:$PATH INTERLOCK_HOME=/var/lib/interlock
# The DaemonSet asks for root. Nothing else needs it.
USER 65532:65532
ENTRYPOINT ["interlock"]
