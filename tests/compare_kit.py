"""Run folders with chosen scores, written without training."""

import json
from itertools import count
from pathlib import Path

from rlrun.core.config.loader import config_text, load_config
from rlrun.core.usercode.stored import new_folder
from rlrun.engine.loop_state import LoopState
from rlrun.engine.storage import files as storage
from rlrun.engine.storage.folder import platform_record

_numbers = count()


def fake_run(
    root,
    returns,
    *overrides,
    seed=0,
    preset="cartpole",
    status="finished",
    every=100,
    code=None,
    spec=None,
    **fields,
):
    """`returns` are its evaluations, each `every` steps and 2 seconds apart. A number is a single one.

    `spec` and `fields` are further entries of the record.
    """
    returns = returns if isinstance(returns, list) else [returns]
    config, path = load_config(preset, [*overrides, f"seed={seed}"]), root / f"run-{next(_numbers):05d}"
    pick = min if getattr(config.env, "direction", None) == "minimize" else max
    folders = {label: new_folder("/project") | folder for label, folder in (code or {}).items()}
    known = [value for value in returns if value is not None]
    described = {"format": storage.FORMAT, "files": {}, "changes": [], "packages": {}, "dataset": None}
    described |= {"config": config_text(config).replace(f"{Path.cwd()}/code/", "code/"), "code": folders}
    record = {
        **LoopState().recorded(),
        **platform_record(),
        "inexact_resumes": [],
        "status": status,
        "steps": every * len(returns),
        "eval_return": returns[-1] if returns else None,
        "best_return": pick(known, default=None) if status == "finished" else None,
        "setup": described | {"time_limit": None} | (spec or {}),
    } | fields
    path.mkdir(parents=True)
    (path / "run.json").write_text(
        json.dumps(storage._with_checksum("run", record, {}))
    )  # No wait for the disk.
    (path / "config.yaml").write_text(record["setup"]["config"])
    lines = [
        {"step": every * number, "time/seconds": 2.0 * number, tag: value if tag == "eval/return" else 9e9}
        for number, value in enumerate(returns, 1)
        for tag in ("episode/return", "eval/return")
    ]
    (path / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def fake_group(root, scores, *overrides, **options):
    return [fake_run(root, score, *overrides, seed=seed, **options) for seed, score in enumerate(scores)]


def search_config(folder, direction):
    path = folder / f"{direction}.yaml"
    path.write_text(f"env: {{kind: search, objective: {{builtin: branin}}, direction: {direction}}}")
    return path
