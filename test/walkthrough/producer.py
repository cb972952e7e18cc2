"""A librdkafka producer that writes 0, 1, 2, ... until standard input ends.

Usage: producer.py BOOTSTRAP TOPIC

It prints "PARTITION OFFSET VALUE" for each record that the broker acknowledges.
"""

import itertools
import select
import sys

from confluent_kafka import KafkaError, Message, Producer

IN_FLIGHT = 500


def report(error: KafkaError | None, message: Message) -> None:
    if error is not None:
        sys.exit(f"not delivered: {error}")
    print(message.partition(), message.offset(), (message.value() or b"").decode())


def main() -> None:
    bootstrap, topic = sys.argv[1:]
    producer = Producer(
        {"bootstrap.servers": bootstrap, "enable.idempotence": True, "reconnect.backoff.max.ms": 500}
    )
    for number in itertools.count():
        if select.select([sys.stdin], [], [], 0)[0]:
            break
        producer.produce(topic, key=str(number), value=str(number), on_delivery=report)
        while len(producer) >= IN_FLIGHT:
            producer.poll(0.1)
    producer.flush()


if __name__ == "__main__":
    main()
