"""The configs that are killed. They are short and save often, but most overwrite their buffer."""

from pathlib import Path

CONFIG = """
env: {id: CartPole-v1}
buffer: {capacity: 500, n_step: 3}
agent: {network: {hidden: [32]}, lr: {start: 3e-3, end: 3e-4}, epsilon: {steps: 800}, target: {every: 51}}
train: {steps: 1500, warmup: 100, batch_size: 16, log_every: 90, checkpoint_every: 170, device: cpu,
  threads: 1}
eval: {every: 250, episodes: 2, max_steps: 100}
"""
LOGS = """
env: {kind: logs, path: shop.csv, observation: stock, action: action, reward: reward, episode: episode,
  time: step, propensity: propensity}
agent: {network: {hidden: [32]}, gamma: 0.9}
train: {steps: 60, batch_size: 16, log_every: 9, checkpoint_every: 13, device: cpu, threads: 1}
eval: {every: 25}
"""
SEARCH = """
env: {kind: search, objective: branin, trials: 30}
train: {checkpoint_every: 10}
"""
TASKS = Path(__file__).parents[1] / "tasks"
EXAMPLES = Path(__file__).parents[2] / "examples"
TORCH = ["agent.backend=torch", "train.every=5", "train.steps=700"]
MELLOWMAX = f"agent.backup.kind={EXAMPLES}/own_backup/mellowmax.py:Mellowmax"
EXPECTILE = f"agent.head.kind={EXAMPLES}/own_head/expectile.py:Expectile"
TEAM = f"env={{kind: team, id: '{EXAMPLES}/team/carry.py:Carry', count: 2}}"
_VARIANTS = {
    "compiled, uniform, 4 environments": ["env.count=4", "env.history=2"],
    "compiled, prioritized": ["buffer.kind=prioritized", "buffer.beta_steps=900"],
    "compiled, elite": ["buffer.kind=elite", "agent.dueling=true"],
    "compiled, Rainbow, overlapped": [
        *("buffer.kind=prioritized", "agent.noisy=true", "agent.head={kind: c51, atoms: 21}"),
        *("agent.dueling=true", "env.count=2", "train.overlap=true"),
    ],
    "compiled, quantiles, convolutions": [
        "env.id=MinAtar/Breakout-v1",
        "agent.network.kind=conv",
        "agent.head.kind=quantile",
    ],
    "compiled, rollouts, HL-Gauss, ez-greedy, resets": [
        *("buffer={kind: rollout, length: 9}", "agent.target={tau: 1}", "env.count=4"),
        *("agent.head.kind=hl_gauss", "agent.exploration.kind=ez_greedy", "agent.resets.every=700"),
    ],
    "torch, prioritized, noisy, C51": [
        *TORCH,
        *("buffer.kind=prioritized", "agent.noisy=true", "agent.head={kind: c51, atoms: 21}", "env.count=2"),
    ],
    "compiled, hindsight": [f"env.id={EXAMPLES}/goals/bit_flip.py:BitFlip", "buffer.hindsight=0.8"],
    "torch, memory": [*TORCH, "agent.memory={size: 8, length: 10, refresh: 4}", "train.every=20"],
    "torch, uniform, history": [*TORCH, "env.history=3", "env.count=2"],
    "torch, rollouts": [
        *TORCH[::2],
        "buffer={kind: rollout, length: 16}",
        "agent.target={tau: 1}",
        "env.count=4",
    ],
    "compiled, workers": [
        "env.workers=1",
        "env.count=2",
        "train.steps=3000",  # Starting the workers would fill most of a shorter run.
        "eval.count=1",
        "eval.every=1200",
    ],
    "torch, demonstrations": [*TORCH, "buffer.dataset={scratch}/data", "train.steps=600"],
    "compiled, offline": [
        "buffer.dataset={scratch}/data",
        "train.offline=true",
        "train.warmup=0",
        "train.steps=200",
        "train.checkpoint_every=40",
    ],
    "torch, a user's network, head, backup and loss": [
        *TORCH,
        "train.steps=600",
        f"agent.network.kind={EXAMPLES}/own_network/network.py:Residual",
        EXPECTILE,
        MELLOWMAX,
        f"agent.losses={EXAMPLES}/own_loss/reward_prediction.py:RewardPrediction",
    ],
    "compiled, a user's sampler, exploration and callback": [
        *("env.id=FrozenLake-v1", "train.steps=700"),
        f"buffer.kind={EXAMPLES}/own_sampler/recent.py:Recent",
        f"agent.exploration.kind={EXAMPLES}/own_exploration/count_bonus.py:CountBonus",
        f"train.callbacks={EXAMPLES}/own_callback/patience.py:Patience",
    ],
    "compiled, Atari": [
        *(
            "env={kind: atari, id: Breakout, size: 16, count: 1}",
            "agent.network.kind=conv",
            "train.steps=400",
        ),
        *("train.checkpoint_every=90", "eval.max_steps=20", "eval.count=1"),
    ],
    "torch, Connect Four, minimax, pool": [
        *(
            "env={kind: connect4, count: 8, opponent: pool, pool_size: 2, pool_every: 300}",
            "agent.kind=minimax",
        ),
        *("agent.network.kind=lines", "train.steps=700", "train.every=16"),
    ],
    "compiled, a game in self-play": [
        f"env={{kind: game, id: '{EXAMPLES}/own_game/boxes.py:Boxes', count: 4}}",
        "train.steps=800",
    ],
    "compiled, a game against the pool": [
        *(
            "env={kind: game, id: pettingzoo.classic.tictactoe_v3, count: 4, opponent: pool}",
            "train.steps=700",
        ),
    ],
    "compiled, a user's backup and head": [MELLOWMAX, EXPECTILE, "train.every=5", "train.steps=700"],
    "compiled, a user's loss, prioritized, noisy": [
        f"agent.losses={Path(__file__).parent}/parts.py:NoisyPenalty",
        *("buffer.kind=prioritized", "agent.noisy=true", "train.every=5", "train.steps=700"),
    ],
    "compiled, factored switches, prioritized": [
        f"env={{id: '{TASKS}/choices.py:Switches', kwargs: {{count: 8}}}}",
        *("agent.actions=factored", "buffer.kind=prioritized", "train.steps=700"),
    ],
    "torch, factored bins": [*TORCH, "env.id=Pendulum-v1", "agent.actions=factored", "train.steps=600"],
    "compiled, a team with QMIX": [TEAM, "agent.mixer.kind=qmix", "train.every=3", "train.steps=700"],
    "torch, a team with a user's mixer": [
        *(*TORCH, TEAM, "train.steps=600"),
        f"agent.mixer.kind={EXAMPLES}/team/mixer.py:WeightedMean",
    ],
}
CASES = {name: (CONFIG, overrides) for name, overrides in _VARIANTS.items()} | {
    "compiled, logs": (LOGS, []),
    "torch, logs of single decisions": (
        LOGS,
        ["agent.backend=torch", "env.episode=null", "env.time=null", "agent.losses=cql"],
    ),
    "a search": (SEARCH, []),
}
"""Each case's config and overrides. A name starts with the learner that its run must get, if it has one.

`{scratch}` stands for the folder that holds the data set `data` and the table `shop.csv`.
"""
