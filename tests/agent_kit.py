"""Small configs, learners and batches for the tests of `agents`."""

import json
from pathlib import Path

import numpy as np
import yaml

from rlrun.core.config.loader import flatten, map_code
from rlrun.core.config.rules import complete
from rlrun.core.config.schema import Config
from rlrun.core.types import Batch, Spaces
from rlrun.core.usercode.code import UserCode
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import train

TASK = f"{Path(__file__).parent / 'agents' / 'tasks.py'}:Table"
MODULES = Path(__file__).parent / "agents" / "modules.py"
EXAMPLES = Path(__file__).parents[1] / "examples"
SPACES = Spaces((5,), "float32", 3)
HEADS = {
    "scalar": {"kind": "scalar"},
    "c51": {"kind": "c51", "atoms": 21, "v_min": -5, "v_max": 5},
    "quantile": {"kind": "quantile", "quantiles": 4},
    "iqn": {"kind": "iqn", "samples": 4, "quantiles": 8, "embedding": 8},
}


def own_network(name, **keys):
    return {"kind": f"{MODULES}:{name}", "hidden": [8], **keys}


def config_and_code(seed=0, **agent):
    agent = {"backend": "torch", "network": {"hidden": [8, 8]}, **agent}
    tree, code = (
        {"seed": seed, "env": {"id": "unused"}, "agent": agent, "train": {"device": "cpu"}},
        UserCode(),
    )
    return complete(Config.model_validate(map_code(tree, code.adopt)), flatten(tree)), code


def make_learner(spaces=SPACES, seed=0, **agent):
    return DqnFactory(*config_and_code(seed, **agent), spaces).learner()


def random_batch(rng, spaces=SPACES, size=16):
    """With every kind of discount, uneven weights and, if there are masks, states with no legal action."""

    def observations():
        shape = (size, *spaces.stack)
        values = rng.integers(256, size=shape) if spaces.dtype == "uint8" else rng.normal(size=shape)
        return values.astype(spaces.dtype)

    actions, masks, next_masks = rng.integers(spaces.actions, size=size), None, None
    if spaces.masked:
        masks, next_masks = rng.random((2, size, spaces.actions)) < 0.6
        masks[np.arange(size), actions] = True
    return Batch(
        ids=np.arange(size),
        observations=observations(),
        actions=actions,
        rewards=rng.normal(size=size).astype(np.float32),
        discounts=rng.choice([0, 0.9, 0.729, -0.9], size).astype(np.float32),
        next_observations=observations(),
        weights=rng.uniform(0.2, 1, size).astype(np.float32),
        masks=masks,
        next_masks=next_masks,
    )


def scramble(learner, seed=1):
    """Give the two networks different weights, far from their first ones. Returns (online, target)."""
    rng, both = np.random.default_rng(seed), []
    for _ in range(2):
        shapes = {name: value.shape for name, value in learner.online.weights().items()}
        both.append({name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()})
    set_weights(learner, *both)
    return both


def set_weights(learner, online, target):
    learner.online.load_weights(target)
    learner.sync_target(1.0)
    learner.online.load_weights(online)


def assert_same(first, second, tolerance=0.0):
    assert first.keys() == second.keys()
    for name in first.keys() - {name for name in first if first[name] is None is second[name]}:
        np.testing.assert_allclose(
            first[name], second[name], rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name
        )


def differ(first, second):
    return any(not np.array_equal(first[name], second[name]) for name in first)


def run(folder, tree, overrides=()):
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(tree))
    return train(folder / "config.yaml", ["train.device=cpu", "train.threads=1", *overrides], folder / "run")


def logged(result, tag):
    lines = map(json.loads, (result.run_dir / "metrics.jsonl").read_text().splitlines())
    return [line[tag] for line in lines if tag in line]
