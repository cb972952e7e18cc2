# Other containers reach the broker at kafka:9093, and this machine at localhost:9092.
services:
  kafka:
    build: .
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_LISTENERS: INSIDE://:9093,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9093,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_CREATE_TOPICS: orders:3:1
    volumes:
      - data:/var/lib/tidemark
    healthcheck:
      test: [CMD, tidemark, topic, list]
      interval: 5s

volumes:
  data:
