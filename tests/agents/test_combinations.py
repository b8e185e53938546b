"""Every pair of options meets in a run that trains, or is refused with the reason."""

import itertools
import math

import numpy as np
import pytest
from agent_kit import MODULES, TASK, logged, run

from rlrun.core.errors import ConfigError
from rlrun.training import load_policy

BASE = {
    "env": {
        "id": TASK,
        "kwargs": {
            "successors": [[1, 2, 0], [2, -1, 0], [0, 1, -1]],
            "rewards": [[0, 1, -1], [1, 0.5, 0], [-1, 0, 1]],
            "image": True,
        },
        "max_steps": 5,
    },
    "buffer": {"capacity": 32, "n_step": 1},
    "agent": {"network": {"kind": "mlp", "hidden": [4, 4]}, "double": False, "target": {"every": 10}},
    "train": {"steps": 36, "warmup": 18, "every": 6, "batch_size": 4, "checkpoint_every": None},
    "eval": {"episodes": 1},
}

OPTIONS = {
    "prioritized": "buffer.kind=prioritized",
    "elite": "buffer.kind=elite",
    "no_replacement": "buffer.replacement=false",
    "unbounded": "buffer.capacity=null",
    "n_step": "buffer.n_step=3",
    "c51": "agent.head={kind: c51, atoms: 11}",
    "quantile": "agent.head={kind: quantile, quantiles: 5}",
    "iqn": "agent.head={kind: iqn, samples: 2, quantiles: 5, embedding: 6}",
    "hl_gauss": "agent.head={kind: hl_gauss, atoms: 11}",
    "ez_greedy": "agent.exploration.kind=ez_greedy",
    "boltzmann": "agent.exploration.kind=boltzmann",
    "resets": "agent.resets.every=12",
    "annealed_n": "buffer.n_step={start: 4, end: 1}",
    "annealed_gamma": "agent.gamma={start: 0.5, end: 0.9}",
    "brightness": "agent.random_brightness=0.1",
    "soft": "agent.backup.kind=soft",
    "noisy": "agent.noisy=true",
    "double": "agent.double=true",
    "dueling": "agent.dueling=true",
    "conv": "agent.network.kind=conv",
    "custom": f"agent.network.kind={MODULES}:Plain",
    "layer_norm": "agent.network.layer_norm=true",
    "polyak": "agent.target={every: null, tau: 0.1}",
    "history": "env.history=2",
    "masks": "env.kwargs.legal=[[1, 1, 0], [0, 1, 1], [1, 0, 1]]",
    "envs": "env.count=3",
}
NEED_TORCH = {"iqn", "custom"}


def key(option):
    return OPTIONS[option].partition("=")[0]


def covering(options, most=5):
    """Groups of a few options, such that any two with different keys share one."""
    open_pairs = [pair for pair in itertools.combinations(options, 2) if key(pair[0]) != key(pair[1])]
    while open_pairs:
        group = list(open_pairs[0])
        while len(group) < most:
            free = [option for option in options if key(option) not in map(key, group)]
            met = [{*pair} - {*group} for pair in open_pairs]
            group.append(max(free, key=lambda option: met.count({option})))
        open_pairs = [pair for pair in open_pairs if not {*pair} <= {*group}]
        yield group


def cases(backend, options):
    """Yield the covering's groups. All are slow but a few, which hold each option at least once."""
    groups, unmet = list(covering(options)), set(options)
    while groups:
        group = max(groups, key=lambda group: len(unmet & {*group}))
        marks = () if unmet else pytest.mark.slow
        yield pytest.param(backend, group, id="+".join([backend, *group]), marks=marks)
        groups.remove(group)
        unmet -= {*group}


GROUPS = [*cases("compiled", [each for each in OPTIONS if each not in NEED_TORCH]), *cases("torch", OPTIONS)]


@pytest.mark.parametrize(("backend", "group"), GROUPS)
def test_options_train_together(tmp_path, backend, group):
    result = run(tmp_path, BASE, [f"agent.backend={backend}", *(OPTIONS[option] for option in group)])
    assert (result.updates, result.backend) == (3, backend)
    assert 0 < logged(result, "train/grad_norm")[-1] < math.inf
    values = load_policy(result.run_dir, "last").q_values(np.eye(3, dtype=np.uint8))
    assert values.shape == (3,) and np.isfinite(values).all()


@pytest.mark.parametrize("option", sorted(NEED_TORCH))
def test_what_needs_torch_gets_it_unasked_and_is_refused_by_the_compiled_learner(tmp_path, option):
    with pytest.raises(ConfigError, match=f"compiled learner does not support {key(option)}"):
        run(tmp_path, BASE, [OPTIONS[option], "agent.backend=compiled"])
    assert not (tmp_path / "run").exists()
    assert run(tmp_path, BASE, [OPTIONS[option]]).backend == "torch"


def test_iqn_without_a_hidden_layer_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="mixes its fractions into a hidden layer"):
        run(tmp_path, BASE, [OPTIONS["iqn"], "agent.network.hidden=[]"])
