"""The work that is timed. Every contestant is set up from the same record."""

from typing import NamedTuple

SB3, TIANSHOU, REJAX = "Stable-Baselines3", "Tianshou", "rejax"

MELLOWMAX = "agent.backup.kind={examples}/own_backup/mellowmax.py:Mellowmax"
EXPECTILE = "agent.head.kind={examples}/own_head/expectile.py:Expectile"
"""Two parts of the examples. `ours.py` fills in their folder."""


class Rainbow(NamedTuple):
    """Double, dueling, noisy, C51, prioritized and n-step, with usual values for CartPole."""

    n_step: int = 5
    atoms: int = 51
    v_min: float = 0.0
    v_max: float = 100.0
    noise_scale: float = 0.5
    alpha: float = 0.5
    beta: float = 0.4


class Work(NamedTuple):
    title: str
    peers: tuple[str, ...]
    overrides: tuple[str, ...]
    """Our rows of the table, each as the override that makes it."""
    steps: int
    env: str = "CartPole-v1"
    envs: int = 1
    hidden: tuple[int, ...] | None = (64, 64)
    """`None` is the Nature network, on an Atari game."""
    channels: int | None = None
    """The channels of one 3x3 convolution before the hidden layers, if there is one."""
    rainbow: Rainbow | None = None
    batch_size: int = 64
    every: int = 1
    updates: int = 1
    warmup: int = 100
    target_every: int = 200
    capacity: int = 10_000
    lr: float = 1e-4
    exploring_share: float = 0.1
    last_epsilon: float = 0.05
    threads: int = 1
    device: str = "cpu"

    def shortened(self) -> "Work":
        """Just long enough to run each kind of step."""
        return self._replace(steps=(self.warmup // self.every + 2) * self.every)


class Timing(NamedTuple):
    seconds: float
    updates: int
    parameters: int
    """Of the online network. With `updates`, it shows that two contestants did the same work."""
    setting: str = ""
    """What the contestant chose for itself, such as our learner or rejax's buffer size."""


WORKS = {
    "cartpole": Work(
        "CartPole, 64x64, batch 64, one update a step, one thread",
        (SB3, REJAX),
        ("agent.backend=auto", "agent.backend=torch"),
        steps=20_000,
    ),
    "own": Work(
        "CartPole with a user's own part, 64x64, batch 64, one update a step, one thread",
        (SB3,),
        ("agent.backend=auto", MELLOWMAX, EXPECTILE),
        steps=20_000,
    ),
    "zoo": Work(
        "CartPole, RL Zoo recipe: 256x256, batch 64, 128 updates each 256 steps, one thread",
        (SB3,),
        ("agent.backend=compiled",),
        steps=10_240,
        hidden=(256, 256),
        every=256,
        updates=128,
        warmup=1_000,
        target_every=10,
        capacity=100_000,
        lr=2.3e-3,
        exploring_share=0.16,
        last_epsilon=0.04,
    ),
    "pong": Work(
        "Pong, Nature network, batch 32, an update each 4 steps, two threads",
        (SB3,),
        ("train.precision=float32", "train.precision=bfloat16"),
        steps=3_000,
        env="PongNoFrameskip-v4",
        hidden=None,
        batch_size=32,
        every=4,
        threads=2,
    ),
    "rainbow": Work(
        "CartPole, Rainbow, 64x64, batch 64, 4 environments, an update each 4 steps, one thread",
        (TIANSHOU,),
        ("agent.backend=auto", "agent.backend=torch"),
        steps=8_000,
        envs=4,
        rainbow=Rainbow(),
        every=4,
        lr=1e-3,
    ),
    "minatar": Work(
        "MinAtar Breakout, 16 3x3 convolutions and 128 dense units, batch 32, one update a step, one thread",
        (SB3,),
        ("agent.backend=auto", MELLOWMAX),
        steps=5_000,
        env="MinAtar/Breakout-v1",
        hidden=(128,),
        channels=16,
        batch_size=32,
        target_every=1_000,
        capacity=100_000,
        lr=2.5e-4,
        last_epsilon=0.1,
    ),
}
