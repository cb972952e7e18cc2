"""Drives one librdkafka consumer: a command on each line in, a reply on each line out.

Usage: librdkafka.py TOPIC NAME=VALUE...
"""

import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

ERRORS = {
    KafkaError._AUTO_OFFSET_RESET: "no-position",
    KafkaError._MAX_POLL_EXCEEDED: "max-poll-exceeded",
    KafkaError._NO_OFFSET: "nothing-to-commit",
    KafkaError._STATE: "not-assigned",
    KafkaError._INVALID_ARG: "refused",
}


def describe(error: KafkaError) -> str:
    return "error " + ERRORS.get(error.code(), str(error))


class Driver:
    def __init__(self, topic: str, properties: dict[str, str]) -> None:
        self.topic = topic
        self.records: dict[str, Message] = {}
        self.statistics = "{}"
        self.consumer = Consumer({**properties, "stats_cb": self.keep_statistics})
        self.consumer.subscribe([topic])

    def keep_statistics(self, document: str) -> None:
        self.statistics = document

    def poll(self) -> str:
        message = self.consumer.poll(0.05)
        if message is None:
            return ""
        place = f"{message.partition()}:{message.offset()}"
        error = message.error()
        if error is None:
            self.records[place] = message
            return f"{place}={(message.value() or b'').decode()}"
        if error.code() == KafkaError._PARTITION_EOF:
            return f"eof@{place}"
        return describe(error)

    def stats(self) -> str:
        return self.statistics

    def assignment(self) -> str:
        return " ".join(sorted(str(p.partition) for p in self.consumer.assignment()))

    def store(self, place: str) -> None:
        self.consumer.store_offsets(message=self.records[place])

    def commit(self) -> None:
        self.consumer.commit(asynchronous=False)

    def seek(self, place: str) -> None:
        partition, offset = map(int, place.split(":"))
        self.consumer.seek(TopicPartition(self.topic, partition, offset))

    def pause(self, partition: str) -> None:
        self.consumer.pause([TopicPartition(self.topic, int(partition))])

    def resume(self, partition: str) -> None:
        self.consumer.resume([TopicPartition(self.topic, int(partition))])

    def close(self) -> None:
        self.consumer.close()


def main() -> None:
    driver = Driver(sys.argv[1], dict(arg.split("=", 1) for arg in sys.argv[2:]))
    for line in sys.stdin:
        command, *args = line.split()
        try:
            reply = getattr(driver, command)(*args)
        except KafkaException as failure:
            reply = describe(failure.args[0])
        print(reply or "")


if __name__ == "__main__":
    main()
