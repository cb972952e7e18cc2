FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /tidemark ./cmd/tidemark \
    && mkdir -p /var/lib/tidemark

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tidemark /usr/local/bin/tidemark
COPY --from=build --chown=1000:1000 /var/lib/tidemark /var/lib/tidemark
USER 1000:1000
# Loopback is out of reach from outside a container, so listen on every address.
ENV KAFKA_HOST_NAME=0.0.0.0 \
    XDG_DATA_HOME=/var/lib \
    TIDEMARK_STATE_DIR=/var/lib/tidemark/state
VOLUME /var/lib/tidemark
EXPOSE 9092
ENTRYPOINT ["/usr/local/bin/tidemark"]
CMD ["broker"]
