"""Records of a TensorBoard event file, as bytes."""

import json
import struct
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from ...core.config.loader import config_text, flatten
from ...core.config.schema import Config
from ...core.kernels.jit import kernel
from ...core.types import Metrics

# The generated module declares its classes at run time.
Event: Any = vars(event_pb2)["Event"]


@kernel
def _masked_crc(data: bytes) -> int:
    """Return the masked CRC-32C of the TFRecord format. TensorBoard's own is a slow Python loop."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _record(event: Any) -> bytes:
    data = event.SerializeToString(deterministic=True)
    length = struct.pack("<Q", len(data))
    return length + struct.pack("<I", _masked_crc(length)) + data + struct.pack("<I", _masked_crc(data))


def events(data: bytes) -> Iterator[Any]:
    """Yield the events of a file, but for a last one that is cut short. Damage raises `ValueError`.

    TensorBoard's own reader is far slower, and imports TensorFlow wherever that is installed.
    """
    start = 0
    while start + 12 <= len(data):
        length, length_crc = struct.unpack_from("<QI", data, start)
        if length_crc != _masked_crc(data[start : start + 8]):
            raise ValueError("a checksum does not match")
        if (end := start + 12 + length) + 4 > len(data):
            return
        if struct.unpack_from("<I", data, end)[0] != _masked_crc(record := data[start + 12 : end]):
            raise ValueError("a checksum does not match")
        yield Event.FromString(record)
        start = end + 4


def header(config: Config, started: float) -> bytes:
    """Return the start of an event file, which has the config for the Text and HParams tabs."""
    hparams = {
        key: value if isinstance(value, bool | int | float | str) else json.dumps(value)
        for key, value in flatten(config.model_dump()).items()
    }
    code_block = indent(config_text(config), "    ")  # Markdown leaves it be.
    # With no trial id, a row takes its run's path. Any id would merge the rows of runs that share it.
    row = hparams_pb(hparams, trial_id="", start_time_secs=started)
    events = (
        Event(wall_time=started, file_version="brain.Event:2"),
        Event(wall_time=started, summary=text_pb("config", code_block)),
        Event(wall_time=started, summary=row),
    )
    return b"".join(map(_record, events))


def scalars(step: int, wall_time: float, metrics: Metrics) -> bytes:
    event = Event(wall_time=wall_time, step=step, summary={})
    add = event.summary.value.add
    for tag, value in metrics.items():
        add(tag=tag, simple_value=value)
    return _record(event)
