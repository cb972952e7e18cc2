"""Write records with confluent-kafka's own serializers: serialize.py BROKER REGISTRY TOPIC.

For each record it prints a line with the JSON that its key and value should decode to.
"""

import datetime
import decimal
import json
import sys
import uuid
from collections.abc import Callable
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.type import date_pb2

Serializer = Callable[[Any, SerializationContext], bytes | None]
# A serializer, what it is given, and the JSON that stands for that.
Case = tuple[Serializer, object, object]

MONEY_PROTO = """name: "money.proto" package: "shop" syntax: "proto3"
message_type { name: "Money" field { name: "cents" number: 1 type: TYPE_SINT64 } }"""
ORDER_PROTO = """name: "order.proto" package: "shop" syntax: "proto3"
dependency: ["money.proto", "google/protobuf/timestamp.proto", "google/type/date.proto"]
message_type { name: "Ping" field { name: "up" number: 1 type: TYPE_BOOL } }
message_type {
  name: "Order"
  field { name: "order_id" number: 1 type: TYPE_STRING }
  field { name: "total" number: 2 type: TYPE_MESSAGE type_name: ".shop.Money" }
  field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "tags" number: 4 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Order.TagsEntry" }
  nested_type {
    name: "TagsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_INT32 }
  }
  nested_type {
    name: "Line"
    field { name: "due" number: 1 type: TYPE_MESSAGE type_name: ".google.type.Date" }
    field { name: "blob" number: 2 type: TYPE_BYTES }
  }
}"""
BY_RECORD = {"subject.name.strategy": lambda _, name: name}
# The test's registry gives a schema's GUID only when it is read back.
IN_HEADER = {
    **BY_RECORD,
    "schema.id.serializer": header_schema_id_serializer,
    "auto.register.schemas": False,
    "use.latest.version": True,
}


def avro_cases(registry: SchemaRegistryClient) -> list[Case]:
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
    money = {"type": "record", "name": "shop.Money", "fields": [{"name": "amount", "type": amount}]}
    registry.register_schema("avro-money", Schema(json.dumps(money), "AVRO"))
    noon = datetime.datetime(2026, 3, 1, 12, 0, 0, 5000)
    token = uuid.UUID(int=7)
    fields: dict[str, tuple[object, object, object]] = {
        "id": ("long", 2**62 + 1, 2**62 + 1),
        "note": (["null", "string"], "größe <1>", "größe <1>"),
        "absent": (["null", "int"], None, None),
        "total": ("shop.Money", {"amount": decimal.Decimal("-12.25")}, {"amount": -12.25}),
        "state": ({"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}, "PAID", "PAID"),
        "sizes": ({"type": "map", "values": {"type": "array", "items": "float"}}, {"a": [0.5]}, {"a": [0.5]}),
        "blob": ("bytes", b"\x00\xff", "AP8="),
        "pair": ({"type": "fixed", "name": "Pair", "size": 2}, b"\x00\xff", "AP8="),
        "day": (["null", {"type": "int", "logicalType": "date"}], noon.date(), "2026-03-01"),
        "clock": ({"type": "int", "logicalType": "time-millis"}, noon.time(), "12:00:00.005"),
        "local": ({"type": "long", "logicalType": "local-timestamp-micros"}, noon, "2026-03-01T12:00:00.005"),
        "at": (
            {"type": "long", "logicalType": "timestamp-millis"},
            noon.replace(tzinfo=datetime.UTC),
            "2026-03-01T12:00:00.005Z",
        ),
        "token": ({"type": "string", "logicalType": "uuid"}, token, str(token)),
    }
    order = {
        "type": "record",
        "name": "Order",
        "fields": [{"name": n, "type": f[0]} for n, f in fields.items()],
    }
    schema = Schema(json.dumps(order), "AVRO", [SchemaReference("shop.Money", "avro-money", 1)])
    written, shown = ({n: f[i] for n, f in fields.items()} for i in (1, 2))
    return [
        (AvroSerializer(registry, schema, conf=BY_RECORD), written, shown),
        (AvroSerializer(registry, schema, conf=IN_HEADER), written, shown),
        (AvroSerializer(registry, '"bytes"', conf=BY_RECORD), b"\x00\xff", "AP8="),
    ]


def protobuf_cases(registry: SchemaRegistryClient) -> list[Case]:
    pool = descriptor_pool.Default()
    for imported in (timestamp_pb2, date_pb2):
        pool.FindFileByName(imported.DESCRIPTOR.name)
    for source in (MONEY_PROTO, ORDER_PROTO):
        pool.AddSerializedFile(text_format.Parse(source, FileDescriptorProto()).SerializeToString())
    order = {"order_id": "größe", "total": {"cents": "-5"}, "at": "2026-03-01T12:00:00Z", "tags": {"a": 1}}
    line = {"due": {"year": 2026, "month": 3, "day": 1}, "blob": "AP8="}
    documents: dict[str, dict[str, Any]] = {"Ping": {"up": False}, "Order": order, "Order.Line": line}
    cases: list[Case] = []
    for name, document in documents.items():
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))
        # With use.latest.version the serializer cannot find a nested type.
        for conf in [BY_RECORD] if "." in name else [BY_RECORD, IN_HEADER]:
            serializer = ProtobufSerializer(kind, registry, conf)
            cases.append((serializer, json_format.ParseDict(document, kind()), document))
    return cases


def json_cases(registry: SchemaRegistryClient) -> list[Case]:
    registry.register_schema("json-money", Schema('{"type": "number"}', "JSON"))
    order = {"title": "JsonOrder", "type": "object", "properties": {"total": {"$ref": "money.json"}}}
    schema = Schema(json.dumps(order), "JSON", [SchemaReference("money.json", "json-money", 1)])
    document = {"id": 2**62 + 1, "note": "größe", "total": 1.5}
    return [(JSONSerializer(schema, registry, conf=BY_RECORD), document, document)]


def main() -> None:
    broker, url, topic = sys.argv[1:]
    registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": "ann:secret"})
    producer = Producer({"bootstrap.servers": broker})
    keys = AvroSerializer(registry, '"string"')
    for number, (serializer, written, shown) in enumerate(
        avro_cases(registry) + protobuf_cases(registry) + json_cases(registry)
    ):
        key = f"order-{number}"
        headers: list[tuple[str, str | bytes | None]] = []
        value = serializer(written, SerializationContext(topic, MessageField.VALUE, headers))
        producer.produce(
            topic, value, keys(key, SerializationContext(topic, MessageField.KEY)), headers=headers
        )
        print(json.dumps({"decoded_key": key, "decoded_value": shown}))
    if producer.flush(60):
        sys.exit("some records were not written")


if __name__ == "__main__":
    main()
