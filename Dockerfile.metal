# On a Mac, prefer the native build: plain `make` gives Metal.
#
# A Linux container cannot call Metal, and Docker Desktop gives it no GPU. This is the route that does reach an
# Apple GPU: an arm64 image with the Vulkan back end, for Podman with krunkit, which passes Vulkan on to Metal.
#
#   CONTAINERS_MACHINE_PROVIDER=libkrun podman machine init --now --memory 8192
#   podman build -f Dockerfile.metal -t verbatim:metal .
#   podman run --device /dev/dri -p 127.0.0.1:8080:8080 -v models:/models verbatim:metal --hf ibm-granite/granite-4.0-350m
#
# --build-arg ADDED_ENGINE=vulkan adds conda-forge's llama.cpp, for the newest models.

ARG PLATFORM=linux/arm64

FROM --platform=$PLATFORM mambaorg/micromamba:2.3.3 AS micromamba

# Bookworm's Vulkan headers are too old for the engine.
FROM --platform=$PLATFORM golang:1.27.3-trixie AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends cmake glslc libvulkan-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=micromamba /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .
ARG VERSION=development
ARG ADDED_ENGINE
# Apple's CPUs have no SVE, which the later variants need.
ARG CPU_VARIANTS=armv8.2_2
RUN build/package.sh /opt/verbatim vulkan

# Stock Mesa does not work under krunkit. The patched one is packaged for Fedora, and is named by its version
# because Fedora's own is newer.
FROM --platform=$PLATFORM fedora:44
ARG MESA_VERSION=25.3.6-102.fc44
RUN dnf install -y dnf5-plugins \
    && dnf copr enable -y slp/mesa-libkrun-vulkan \
    && dnf install -y "mesa-vulkan-drivers-$MESA_VERSION" vulkan-loader libstdc++ shadow-utils /usr/bin/curl \
    && dnf clean all \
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
