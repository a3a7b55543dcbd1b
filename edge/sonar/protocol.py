"""The messages that an ARIS sends and takes. The field numbers are from Sound Metrics' Integration SDK."""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

SALINITIES = {"fresh": 0, "brackish": 15, "salt": 35}  # parts per thousand
LENGTH_BYTES = 4  # before each command, big-endian

# Each command's type, and the field that holds it. Enumerations go as the integers that they are on the wire.
COMMANDS = {
    "date_time": (0, 2),
    "receiver": (1, 3),
    "acoustics": (3, 5),
    "salinity": (4, 6),
    "telephoto": (5, 7),
    "focus": (6, 8),
    "ping": (14, 16),
}
_MESSAGES: dict[str, dict[int, str]] = {
    "Beacon": {
        1: "uint32 serial",
        2: "uint32 system_type",
        4: "uint32 busy",
        8: "float temperature",
        10: "float temperature_limit",
    },
    "FramePart": {
        1: "int32 frame_index",
        2: "int32 size",
        3: "bytes header",
        4: "bytes data",
        5: "int32 offset",
    },
    "Command": {1: "uint32 type"} | {number: f"{name} {name}" for name, (_, number) in COMMANDS.items()},
    "date_time": {1: "string text"},
    "receiver": {1: "uint32 port", 2: "string address"},
    "acoustics": {
        1: "uint32 cookie",
        2: "float frame_rate",
        3: "uint32 samples",
        4: "uint32 delay_us",
        5: "uint32 cycle_us",
        6: "uint32 period_us",
        7: "uint32 pulse_us",
        8: "uint32 ping_mode",
        9: "bool transmit",
        10: "uint32 high_frequency",
        11: "bool high_voltage",
        12: "float gain_db",
    },
    "salinity": {1: "uint32 parts"},
    "telephoto": {1: "bool fitted"},
    "focus": {2: "float range"},
    "ping": {},
}


def _message_classes(*names: str) -> list[Any]:
    # As proto2, a zero that is set is sent, which both old and new firmware can read.
    file = FileDescriptorProto(name="aris", package="aris", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (kind, field) in ((number, each.split()) for number, each in fields.items()):
            typed = {"type_name": f".aris.{kind}"} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, label=FieldDescriptorProto.LABEL_OPTIONAL, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"aris.{name}")) for name in names]


Beacon, FramePart, Command = _message_classes("Beacon", "FramePart", "Command")


def command(name: str, **fields: object) -> bytes:
    """A command to the sonar, as it goes on the wire."""
    body = Command(type=COMMANDS[name][0], **{name: fields}).SerializeToString()
    return len(body).to_bytes(LENGTH_BYTES, "big") + body


def command_end(received: bytes) -> int:
    """Where the first command in these bytes ends, which is beyond them if only a part has come."""
    return LENGTH_BYTES + int.from_bytes(received[:LENGTH_BYTES], "big")
