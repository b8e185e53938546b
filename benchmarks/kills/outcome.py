"""What a run leaves behind, in a form in which two runs can be compared exactly."""

import json
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from rlrun.core.config.loader import flatten
from rlrun.engine.storage.folder import RunFolder
from rlrun.training import load_policy


def outcome(run: Path) -> dict[str, object]:
    """All that a run leaves, but for its timings: the final state, both policies and both logs."""
    state = RunFolder(run).read_state()
    assert state
    tree = {name: load_policy(run, name).weights() for name in ("best", "last")} | {"loop": state["loop"]}
    for trial in state["loop"].get("envs", {}).get("trials", ()):
        del trial["seconds"]
    found: dict[str, object] = {
        key: json.dumps(value, default=lambda array: array.tobytes().hex())
        for key, value in flatten(tree).items()
        if not key.endswith("seconds")
    }
    found["metrics"] = [
        {tag: value for tag, value in json.loads(line).items() if not tag.startswith("time/")}
        for line in (run / "metrics.jsonl").read_text().splitlines()
    ]
    found["events"] = [
        (event.step, value.tag, value.simple_value)
        for path in run.glob("*tfevents*")
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
        if not value.tag.startswith("time/")
    ]
    return found
