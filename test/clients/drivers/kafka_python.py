"""The driver for kafka-python. README.md has the protocol."""

import logging
import signal
import sys
import threading

from kafka import KafkaConsumer, KafkaProducer


def produce(bootstrap: str, topic: str) -> None:
    producer = KafkaProducer(bootstrap_servers=bootstrap)
    pairs = [line.rstrip(b"\n").split(b":", 1) for line in sys.stdin.buffer]
    for sent in [producer.send(topic, key=key, value=value) for key, value in pairs]:
        sent.get()
    producer.close()


def consume(bootstrap: str, topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=200,
        heartbeat_interval_ms=500,
    )
    # Without the topic's metadata the first assignment is empty and a second join follows.
    # kafka-python 3.0 never finishes that one if a poll times out in the middle of it.
    consumer.partitions_for_topic(topic)
    while not stop.is_set():
        for records in consumer.poll(timeout_ms=200).values():
            for record in records:
                print(record.partition, record.offset, f"{record.key.decode()}:{record.value.decode()}")
    consumer.close()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    match sys.argv[1:]:
        case ["produce", bootstrap, topic]:
            produce(bootstrap, topic)
        case ["consume", bootstrap, topic, group]:
            consume(bootstrap, topic, group)
        case _:
            sys.exit(__doc__)
