"""Write the Protobuf files that a schema may import with no reference, as a FileDescriptorSet.

Its output is internal/cluster/decode/builtin_imports.binpb. The files are those of
confluent-kafka and googleapis-common-protos, both under the Apache License 2.0.
"""

import importlib
import pkgutil
import sys

from google.protobuf.descriptor_pb2 import FileDescriptorSet

CONFLUENT = "confluent_kafka.schema_registry.confluent"


def main() -> None:
    files = FileDescriptorSet()
    for package in (CONFLUENT, f"{CONFLUENT}.type", "google.type"):
        modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
        for name in sorted(m.name for m in modules if m.name.endswith("_pb2")):
            module = importlib.import_module(f"{package}.{name}")
            file = files.file.add()
            file.ParseFromString(module.DESCRIPTOR.serialized_pb)
            file.ClearField("options")
    sys.stdout.buffer.write(files.SerializeToString())


if __name__ == "__main__":
    main()
