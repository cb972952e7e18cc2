"""Runs librdkafka consumers until it is killed.

Usage: librdkafka.py BOOTSTRAP WORKLOAD...
A workload is name=value pairs with commas between them. Its topic is named as its group.
"""

import sys
import threading
import time
from dataclasses import dataclass

from confluent_kafka import Consumer, TopicPartition


@dataclass
class Workload:
    group: str
    members: int
    commit_every: float
    work: float  # seconds for each record
    assigns: int  # reads this many partitions without joining the group
    poisoned: bool  # never gets past the next record of partition 0
    lives: float  # leaves after so long
    away: float  # and comes back after so long
    once: bool  # and then stays
    isolation: str


def parse(text: str) -> Workload:
    given = dict(pair.split("=", 1) for pair in text.split(","))
    return Workload(
        group=given["group"],
        members=int(given.get("members", "1")),
        commit_every=float(given["commit_every"]),
        work=float(given.get("work", "0")),
        assigns=int(given.get("assigns", "0")),
        poisoned="poisoned" in given,
        lives=float(given.get("lives", "inf")),
        away=float(given.get("away", "0")),
        once="once" in given,
        isolation=given.get("isolation", "read_committed"),
    )


def live_once(bootstrap: str, workload: Workload, client_id: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": workload.group,
            "client.id": client_id,
            "auto.offset.reset": "earliest",
            "enable.auto.offset.store": False,
            "auto.commit.interval.ms": int(workload.commit_every * 1000),
            "isolation.level": workload.isolation,
            "fetch.wait.max.ms": 2000,
        }
    )
    if workload.assigns:
        consumer.assign([TopicPartition(workload.group, p) for p in range(workload.assigns)])
    else:
        consumer.subscribe([workload.group])
    until = time.monotonic() + workload.lives
    while time.monotonic() < until:
        message = consumer.poll(1)
        if message is None or message.error() is not None:
            continue
        if workload.poisoned and message.partition() == 0:
            consumer.pause([TopicPartition(workload.group, 0)])
            continue
        time.sleep(workload.work)
        if any(owned.partition == message.partition() for owned in consumer.assignment()):
            consumer.store_offsets(message)
    consumer.close()


def live(bootstrap: str, workload: Workload, client_id: str) -> None:
    while True:
        live_once(bootstrap, workload, client_id)
        time.sleep(workload.away)
        if workload.once:
            workload.lives = float("inf")


def main() -> None:
    for workload in map(parse, sys.argv[2:]):
        for member in range(workload.members):
            client_id = f"{workload.group}-{member + 1}"
            threading.Thread(target=live, args=(sys.argv[1], workload, client_id)).start()
    print("started", flush=True)


if __name__ == "__main__":
    main()
