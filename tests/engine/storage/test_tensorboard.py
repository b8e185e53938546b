"""Event records against TensorBoard's own writer."""

from io import BytesIO

import pytest
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.engine.storage.tensorboard import Event, scalars


@pytest.mark.parametrize("count", [0, 1, 300])
def test_a_record_has_the_bytes_that_tensorboard_writes(count):
    metrics = {f"tag/é{i}": (-3.0) ** i for i in range(count)}
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()])
    stream = BytesIO()
    RecordWriter(stream).write(Event(wall_time=1e9, step=7, summary=summary).SerializeToString())
    assert scalars(7, 1e9, metrics) == stream.getvalue()
