"""The driver for aiokafka. README.md has the protocol."""

import asyncio
import logging
import signal
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def produce(bootstrap: str, topic: str) -> None:
    pairs = [line.rstrip(b"\n").split(b":", 1) for line in sys.stdin.buffer]
    async with AIOKafkaProducer(bootstrap_servers=bootstrap) as producer:
        await asyncio.gather(*[await producer.send(topic, key=key, value=value) for key, value in pairs])


async def consume(bootstrap: str, topic: str, group: str) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=200,
        heartbeat_interval_ms=500,
    ) as consumer:
        while not stop.is_set():
            for records in (await consumer.getmany(timeout_ms=200)).values():
                for record in records:
                    print(record.partition, record.offset, f"{record.key.decode()}:{record.value.decode()}")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    match sys.argv[1:]:
        case ["produce", bootstrap, topic]:
            asyncio.run(produce(bootstrap, topic))
        case ["consume", bootstrap, topic, group]:
            asyncio.run(consume(bootstrap, topic, group))
        case _:
            sys.exit(__doc__)
