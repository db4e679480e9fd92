# Verbatim for the CPU, on amd64 or arm64. It picks the best CPU variant at start.
#
#   docker build -t verbatim .
#   docker run -p 127.0.0.1:8080:8080 -v models:/models verbatim --hf ibm-granite/granite-4.0-350m
#
# --build-arg ADDED_ENGINE=cpu adds conda-forge's llama.cpp, for the newest models.

FROM mambaorg/micromamba:2.3.3 AS micromamba

FROM golang:1.27.3-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends cmake \
    && rm -rf /var/lib/apt/lists/*
COPY --from=micromamba /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .
ARG VERSION=development
ARG ADDED_ENGINE
ARG CPU_VARIANTS
RUN build/package.sh /opt/verbatim

FROM debian:12.11-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 verbatim \
    && useradd --uid 10001 --gid 10001 --create-home verbatim \
    && install -d -o verbatim -g verbatim /models
COPY --from=build /opt/verbatim /opt/verbatim
USER 10001:10001
ENV PATH=/opt/verbatim:$PATH HF_HOME=/models VERBATIM_HOST=0.0.0.0 VERBATIM_PORT=8080
VOLUME /models
EXPOSE 8080
# /health answers 503 while the model loads. Set the port by VERBATIM_PORT, so that this check follows it.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30m \
    CMD ["sh", "-c", "curl --fail --silent --noproxy '*' http://127.0.0.1:$VERBATIM_PORT/health || exit 1"]
ENTRYPOINT ["/opt/verbatim/verbatim"]
