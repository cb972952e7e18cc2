"""Commits offsets 1, 2, 3, ... on partition 0 with librdkafka, until it is killed.

Usage: committer.py BOOTSTRAP TOPIC GROUP

It prints each offset that the broker acknowledges.
"""

import itertools
import sys

from confluent_kafka import Consumer, TopicPartition


def main() -> None:
    bootstrap, topic, group = sys.argv[1:]
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": group})
    for offset in itertools.count(1):
        [result] = consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)
        if result.error is not None:
            sys.exit(f"not committed: {result.error}")
        print(offset)


if __name__ == "__main__":
    main()
