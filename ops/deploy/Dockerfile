# sluice for an external NATS and ClickHouse, so without the engine. From the repository's top folder:
#   docker build -f ops/deploy/Dockerfile -t sluice .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /sluice ./cmd/sluice

FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /var/lib/sluice sluice
COPY --from=build /sluice /usr/local/bin/sluice
USER sluice
ENTRYPOINT ["sluice"]
