# The builder needs Go, make, gcc and g++, and its glibc may be no newer than the base's.
ARG BUILDER=docker.io/library/golang:1.26-bookworm
ARG MICROMAMBA=docker.io/mambaorg/micromamba:2.3.2
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${MICROMAMBA} AS micromamba

FROM ${BUILDER} AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
# go.mod may ask for a later patch release than the builder has.
ENV GOTOOLCHAIN=auto
WORKDIR /src
# FFmpeg and ONNX Runtime get a layer of their own, which a change to the code leaves alone.
COPY Makefile ./
COPY cuda/testdriver/build.mk cuda/testdriver/
COPY cpu/arm64.mk cpu/
COPY deps/native.txt deps/onnx.txt deps/
RUN make native
COPY . .
ARG VERSION=
# The second COPY may have given those lists a later time, for which make would install them again.
RUN --mount=type=cache,target=/root/.cache/go-build --mount=type=cache,target=/go/pkg/mod \
    touch .deps/*/installed && GOMODCACHE=/go/pkg/mod make dist-folder VERSION="${VERSION}"

FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 streamd && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin streamd \
    && install -d -o streamd -g streamd -m 700 /var/cache/streamd /var/lib/streamd
COPY --from=build /src/build/dist/streamd /opt/streamd
COPY --from=build /src/build/dist/streamd/configs/minimal.yaml /etc/streamd/streamd.yaml
LABEL org.opencontainers.image.title=streamd org.opencontainers.image.licenses=GPL-3.0-or-later
# The NVIDIA container toolkit reads these and adds the host's driver; `video` is NVDEC. Without it they do nothing.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,video,utility
# The datasets' indexes and the driver's compiled kernels go to /var/cache/streamd.
ENV XDG_CACHE_HOME=/var/cache CUDA_CACHE_PATH=/var/cache/streamd
ENV PATH=/opt/streamd/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 4222 9480
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["streamd", "health", "/etc/streamd/streamd.yaml"]
ENTRYPOINT ["streamd"]
CMD ["run", "/etc/streamd/streamd.yaml"]
