FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /starter ./cmd/starter

# The agent's commands run here too, so add the tools that your tasks need.
FROM debian:12.13-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git openssl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home harness \
    && install -d -o harness -g harness /workspace
COPY --from=build /starter /usr/local/bin/starter
USER 1000:1000
WORKDIR /workspace
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s CMD ["curl", "-fsS", "http://127.0.0.1:9464/healthz"]
ENTRYPOINT ["starter"]
CMD ["worker"]
