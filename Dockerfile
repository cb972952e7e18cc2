FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /tidemark ./cmd/tidemark \
    && mkdir -p /writable/var/lib/tidemark /writable/var/lib/kafka/data /writable/kafka /writable/bitnami/kafka /writable/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tidemark /usr/local/bin/tidemark
# The data directory, and those that compose files for Kafka's images give as KAFKA_LOG_DIRS.
COPY --from=build --chown=1000:1000 /writable/ /
USER 1000:1000
# Loopback is out of reach from outside a container, so listen on every address.
ENV KAFKA_HOST_NAME=0.0.0.0 \
    XDG_DATA_HOME=/var/lib \
    TIDEMARK_STATE_DIR=/var/lib/tidemark/state
VOLUME /var/lib/tidemark
EXPOSE 9092
ENTRYPOINT ["/usr/local/bin/tidemark"]
CMD ["broker"]
