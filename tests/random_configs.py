"""Small random configs. The schema is walked, so a new key needs values here before the tests pass."""

from pathlib import Path
from random import Random
from typing import Literal, get_args, get_origin

from logs_kit import garden, written

from rlrun.core.config.fields import USER_CODE, kind_name, sections_in
from rlrun.core.config.merge import merge
from rlrun.core.config.schema import ENV_SECTIONS, Config
from rlrun.core.config.trackers import TrackerConfig

TESTS = Path(__file__).parent
EXAMPLES, GAMES = TESTS.parent / "examples", TESTS / "envs" / "pettingzoo" / "games.py"
OWN_PARTS = {
    "buffer": "own_sampler/recent.py:Recent",
    "agent.network": "own_network/network.py:Residual",
    "agent.mixer": "team/mixer.py:WeightedMean",
    "agent.head": "own_head/expectile.py:Expectile",
    "agent.backup": "own_backup/mellowmax.py:Mellowmax",
    "agent.losses": "own_loss/reward_prediction.py:RewardPrediction",
    "agent.exploration": "own_exploration/count_bonus.py:CountBonus",
    "train.callbacks": "own_callback/patience.py:Patience",
}
TABLE = {"successors": [[1, 2, 0], [2, -1, 0], [0, 1, -1]], "rewards": [[0, 1, -1], [90, 0.5, 0], [-1, 0, 1]]}
MASKED = TABLE | {"legal": [[1, 1, 0], [0, 1, 1], [1, 0, 1]]}
TASKS = {
    "gym": [
        {"id": "CartPole-v1"},
        {"id": "CartPole-v1"},
        {"id": "Blackjack-v1"},
        {"id": f"{TESTS}/envs/gym/vector_tasks.py:Mdp", "kwargs": {"masked": True}},
        {"id": "MinAtar/Breakout-v1"},
        {"id": "Pendulum-v1"},
        {"id": f"{TESTS}/choice_tasks.py:Car"},
        {"id": f"{TESTS}/agents/tasks.py:Table", "kwargs": MASKED | {"image": True}},
        {"id": f"{EXAMPLES}/goals/bit_flip.py:BitFlip", "kwargs": {"bits": 4}},
    ],
    "atari": [{"id": "Breakout", "size": 36}],
    "connect4": [{}],
    "logs": [{}, {"episode": None, "time": None, "terminal": None, "propensity": None}],
    "team": [{"id": f"{TESTS}/team_tasks.py:{name}"} for name in ("Unlike", "Leavers", "Pair", "Pictures")],
    "game": [
        {"id": "pettingzoo.classic.tictactoe_v3"},
        {"id": f"{GAMES}:Stones", "kwargs": {"again": True, "plies": 5, "strict": False}},
        {"id": f"{EXAMPLES}/own_game/boxes.py:Boxes", "kwargs": {"columns": 2}},
    ],
}
_UNMASKED = {"Table": {"legal": None}, "Car": {"masks": None}, "Mdp": {"masked": False}}
"""The keywords that allow every action in the tasks that would otherwise fail at an illegal one."""
SMALL = {
    "env": {"count": 2},
    "train": {"steps": 60, "warmup": 20, "batch_size": 4, "every": 7, "checkpoint_every": 25, "threads": 1},
    "eval": {"episodes": 2, "max_steps": 25},
}
_GRID = {"low": 0, "high": 1, "step": 0.25, "when": {"c": "b"}}
_SPACE = {"c": {"choices": ["a", "b"]}, "m": _GRID, "n": {"low": 1, "high": 9, "type": "int", "log": True}}
TASKS["search"] = [
    {"objective": {"builtin": "hartmann4"}, "space": None},
    {
        "objective": {"command": ["echo", "{c}", "{m}", "n={n}"], "score": "n", "folder": str(TESTS)},
        "space": _SPACE,
    },
    {"objective": {"python": f"{TESTS}/envs/search/objectives.py:curve", "timeout": 600}, "space": _SPACE},
    {
        "objective": {"config": SMALL | {"env": {"id": "CartPole-v1"}}, "seeds": 2},
        "space": {"agent.gamma": {"low": 0.5, "high": 1}},
        "burn_in": [{"params": {"agent.gamma": 0.9}, "score": 9}],
    },
]
_FALLING = {"start": 0.9, "end": 0.1, "steps": 30, "shape": "exponential"}
VALUES = {
    "seed": [1, 2**40],
    "env.count": [1, 3],
    "env.workers": [0, 0, 0, 1],
    "env.wrappers": [
        [{"name": "ClipReward", "kwargs": {"max_reward": 0.5}, "train_only": True}],
        ["NormalizeReward"],
    ],
    "env.vector": [False, False, False, True],
    "env.bins": [2, 3, 9],
    "env.info": [["missing"]],
    "env.crop": [[0, 0, 0, 0], [30, 10, 8, 8]],
    "env.size": [7, 42],
    "env.mode": [None, 0, 4],
    "env.difficulty": [0, 1],
    "env.max_frames": [60, 1000],
    "env.opponent": ["self", "pool", "pool", "random", "alphabeta:2", f"{GAMES}:any_legal"],
    "env.eval_opponent": ["random", "alphabeta:1", f"{GAMES}:any_legal"],
    "env.trials": [3, 9],
    "env.cluster": [None],
    "buffer.capacity": [None, 40, 70],
    "buffer.n_step": [1, 4, {"start": 4, "end": 1}],
    "buffer.dataset": ["DATASET"],
    "agent.gamma": [0, 0.9, 1, {"start": 0.5, "end": 0.9}],
    "agent.lr": [1e-2, {"start": 1e-2, "end": 0}],
    "agent.epsilon": [0, 1, _FALLING],
    "agent.target": [{"every": 1}, {"every": 13}, {"tau": 0.1}, {"tau": 1}],
    "agent.init_from": [None],
    "agent.exploration.temperature": [0, 1, _FALLING],
    "agent.exploration.exponent": [1.5, 3],
    "agent.network.layers": [
        None,
        [{"channels": 3, "kernel": 2, "stride": 2}],
        [{"channels": 2}, {"channels": 2, "kernel": 1}],
    ],
    "agent.head.v_min": [-3, 0],
    "agent.head.v_max": [1, 20],
    "agent.backup.clip": [-1, 0],
    "agent.optimizer.betas": [[0, 0.9], [0.5, 0.5]],
    "train.steps": [1, 45, 90],
    "train.warmup": [0, 1, 30],
    "train.stop_at": [-100, 1000],
    "train.device": ["auto", "cpu"],
    "train.threads": [1],
    "train.callbacks.kwargs": [{}],
    "eval.env": [{}, {"max_steps": 9}],
    "eval.metric": ["return", "return", "-length"],
    "eval.max_steps": [1, 21, 30],
    "env.timeout": [600],
    **dict.fromkeys(("agent.hidden", "agent.network.hidden", "agent.network.stages"), ([], [5], [1, 7])),
    **dict.fromkeys(
        ("train.log_every", "train.checkpoint_every", "eval.every", "agent.resets.every"), (11, 29)
    ),
}
"""The values of the keys whose type does not tell what suits a small run."""
_BY_TYPE = {bool: [False, True], int: [1, 2, 3, 5], float: [0.001, 0.3, 0.5, 1], type(None): [None]}
SET_BY_TASK = ("env.id", "env.kwargs", "env.objective", "env.space", "env.burn_in", "files")


def values_of(key, field):
    """Return the values to draw from for a key that is no section."""
    if key in VALUES:
        return VALUES[key]
    if key.endswith(".kwargs"):
        return [{}]
    values, pending = [], [field.annotation]
    while pending:
        kind = pending.pop()
        if get_origin(kind) is Literal:
            values += get_args(kind)
        else:
            values += _BY_TYPE.get(kind, []) if isinstance(kind, type) else []
            pending += get_args(kind)
    return values


class _Draw:
    """Draws sections for one task. What the task would refuse is drawn seldom, so that most configs train."""

    def __init__(self, rng, env, task):
        self.rng, self.env = rng, env
        has_pictures = "Breakout" in task.get("id", "") or "image" in task.get("kwargs", {})
        self.unlikely = (
            set() if has_pictures else {"conv", "impala", "agent.random_shift", "agent.random_brightness"}
        )
        self.unlikely |= {
            "nature",
            "data_efficient",
            "margin",
            "buffer.held_out",
            "agent.backend",
            "train.precision",
        }
        self.unlikely |= {"agent.memory", "agent.mixer", "buffer.hindsight", "buffer.dataset"} - set(
            env.OFFERS
        )
        self.unlikely |= {"agent.actions"} - set(env.OFFERS)
        self.unlikely |= set() if "bits" in task.get("kwargs", {}) else {"buffer.hindsight"}
        self.unlikely |= set() if task.get("id") == "CartPole-v1" else {"buffer.dataset", "train.offline"}
        self.unlikely |= (
            {"agent.gamma", "agent.lr", "buffer.n_step", "rollout"} if "objective" in task else set()
        )

    def weight(self, section):
        if issubclass(section, TrackerConfig):  # A test sends nothing anywhere.
            return 0
        is_refused = section.RESTRICTION and section not in self.env.TAKES
        return 0.05 if is_refused or kind_name(section) in self.unlikely else 1

    def section(self, key, sections, share):
        weights = [self.weight(each) * (2 if each is sections[0] else 1) for each in sections]
        section = self.rng.choices(sections, weights)[0]
        if (kind := kind_name(section)) == USER_CODE:
            kind = f"{EXAMPLES}/{OWN_PARTS[key]}" if key in OWN_PARTS else "torch.optim:SGD"
        return ({"kind": kind} if kind else {}) | self.keys(key, section, share)

    def keys(self, prefix, section, share):
        tree = {}
        for name, field in section.model_fields.items():
            key, sections = f"{prefix}.{name}".lstrip("."), sections_in(field.annotation)
            is_top = bool(sections) and not prefix
            chance = 1 if is_top or field.is_required() else share / (10 if key in self.unlikely else 1)
            if name == "kind" or key in ("env", *SET_BY_TASK) or self.rng.random() >= chance:
                continue
            if sections and key not in VALUES:
                inner = self.section(key, sections, share if is_top else 0.4)
                tree[name] = [inner] if get_origin(field.annotation) is list else inner
            else:
                tree[name] = self.rng.choice(values_of(key, field))
        return tree


def random_config(seed, dataset):
    """`dataset` is the folder of recorded episodes of CartPole."""
    rng = Random(seed)
    weights = [{"gym": 12, "atari": 1}.get(kind_name(each), 3) for each in ENV_SECTIONS]
    env = rng.choices(ENV_SECTIONS, weights)[0]
    task, share = rng.choice(TASKS[kind_name(env)]), rng.choice([0.1, 0.25, 0.4])
    draw = _Draw(rng, env, task)
    tree = draw.keys("", Config, share)
    own = {} if env.IS_OFFLINE else draw.keys("env", env, share)
    tree |= {"env": {"kind": kind_name(env)} | own}
    if tree["env"].get("masks") is False and (name := task.get("id", "").rpartition(":")[2]) in _UNMASKED:
        tree["env"]["kwargs"] = _UNMASKED[name]
    if {"v_min", "v_max"} & tree["agent"].get("head", {}).keys():
        tree["agent"]["head"]["clip_returns"] = True  # The returns may leave a support that was drawn.
    buffer, small = tree["buffer"], dict(SMALL["train"])
    if env.IS_OFFLINE:
        del small["every"], small["warmup"]
        for key in ("offline", "every", "warmup", "updates"):
            tree["train"].pop(key, None)
        table = written(dataset.with_name("table.csv"), garden(), **task)
        return merge(SMALL | {"train": small}, tree, []) | {"env": table["env"]}
    if "objective" in task:  # A search refuses nearly all of `train` and `eval`.
        agent = draw.keys("agent", env.TAKES[0], share)
        return {"env": {"trials": 8} | task | tree["env"], "agent": agent, "buffer": buffer}
    if buffer.get("dataset") or tree["train"].get("offline"):
        buffer["dataset"] = str(dataset)
    if buffer["kind"] == "rollout" or tree["train"].get("offline"):
        del small["every"], small["warmup"]
        tree["buffer"] = ({"length": 4} if buffer["kind"] == "rollout" else {}) | buffer
    return merge(SMALL | {"env": SMALL["env"] | task, "train": small}, tree, [])
