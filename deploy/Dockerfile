# keymoat, its libraries and the public roots. It has no shell and no package manager.
# From the top of the source tree: docker build -t keymoat -f deploy/Dockerfile .

# Any Debian or Ubuntu image from Debian 12 and Ubuntu 24.04 on.
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    gcc libc6-dev make autoconf automake pkg-config libevent-dev libssl-dev libc-ares-dev \
    libyaml-dev libcjson-dev libpsl-dev libnghttp2-dev libseccomp-dev zlib1g-dev libzstd-dev \
    libhiredis-dev \
    ca-certificates
WORKDIR /source
COPY . .
RUN autoreconf --install && ./configure --quiet --prefix=/usr CFLAGS=-O2 LDFLAGS=-s && \
    make -s -j"$(nproc)" install-exec && sh deploy/gather.sh /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin XDG_STATE_HOME=/var/lib KEYMOAT_REGISTRIES=/usr/share/keymoat/registries
USER 65532:65532
ENTRYPOINT ["keymoat"]
CMD ["--help"]
