"""The driver for librdkafka, through confluent-kafka. README.md has the protocol."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def settings(bootstrap: str, properties: list[str]) -> dict[str, str]:
    return {"bootstrap.servers": bootstrap} | dict(item.split("=", 1) for item in properties)


def require_delivery(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def fail_on_refused_login(error: KafkaError) -> None:
    if error.code() == KafkaError._AUTHENTICATION:
        raise KafkaException(error)


def produce(bootstrap: str, topic: str, properties: list[str]) -> None:
    producer = Producer({**settings(bootstrap, properties), "error_cb": fail_on_refused_login})
    for line in sys.stdin:
        key, value = line.rstrip("\n").split(":", 1)
        producer.produce(topic, key=key, value=value, on_delivery=require_delivery)
    while len(producer) > 0:  # flush() would sit on what error_cb raises.
        producer.poll(0.1)


def consume(bootstrap: str, topic: str, group: str, properties: list[str]) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    defaults = {"group.id": group, "auto.offset.reset": "earliest", "auto.commit.interval.ms": "200"}
    consumer = Consumer({**defaults, **settings(bootstrap, properties)})
    consumer.subscribe([topic])
    while not stop.is_set():
        if (message := consumer.poll(0.1)) is None:
            continue
        if message.error() is not None:
            raise KafkaException(message.error())
        key, value = (message.key() or b"").decode(), (message.value() or b"").decode()
        print(message.partition(), message.offset(), f"{key}:{value}")
    consumer.close()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["produce", bootstrap, topic, *properties]:
            produce(bootstrap, topic, properties)
        case ["consume", bootstrap, topic, group, *properties]:
            consume(bootstrap, topic, group, properties)
        case _:
            sys.exit(__doc__)
