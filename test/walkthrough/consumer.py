"""A librdkafka consumer that a test steers, and that reports what it sees.

Usage: consumer.py TOPIC PROPERTY=VALUE...

It prints one JSON event a line, closes cleanly when standard input ends, and obeys these lines:

    store PARTITION OFFSET   store the offset, for auto-commit to send
    commit                   commit what is stored, and wait for the answer
    stall                    stop polling until the next line
"""

import json
import queue
import sys
import threading

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition


def emit(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}))


def report_message(message: Message) -> None:
    error = message.error()
    if error is None:
        value = (message.value() or b"").decode()
        emit("record", partition=message.partition(), offset=message.offset(), value=value)
    elif error.code() == KafkaError._PARTITION_EOF:
        emit("eof", partition=message.partition(), offset=message.offset())
    else:
        emit("error", value=error.name())


def report_statistics(topic: str, text: str) -> None:
    partitions = json.loads(text)["topics"].get(topic, {}).get("partitions", {})
    if "0" in partitions:
        emit("stats", stats=partitions["0"])


def report_lost(_: Consumer, partitions: list[TopicPartition]) -> None:
    for lost in partitions:
        emit("lost", partition=lost.partition)


def read_commands(commands: queue.Queue[list[str]]) -> None:
    for line in sys.stdin:
        commands.put(line.split())
    commands.put(["close"])


def main() -> None:
    topic, *properties = sys.argv[1:]
    settings = dict(item.split("=", 1) for item in properties)
    consumer = Consumer({**settings, "stats_cb": lambda text: report_statistics(topic, text)})
    consumer.subscribe([topic], on_lost=report_lost)

    commands: queue.Queue[list[str]] = queue.Queue()
    threading.Thread(target=read_commands, args=(commands,), daemon=True).start()
    while True:
        match ["poll"] if commands.empty() else commands.get():
            case ["poll"]:
                if (message := consumer.poll(0.1)) is not None:
                    report_message(message)
            case ["store", partition, offset]:
                consumer.store_offsets(offsets=[TopicPartition(topic, int(partition), int(offset))])
            case ["commit"]:
                consumer.commit(asynchronous=False)
            case ["stall"]:
                commands.get()
            case ["close"]:
                consumer.close()
                return
            case unknown:
                sys.exit(f"unknown command {unknown}")


if __name__ == "__main__":
    main()
