"""`load_policy`, `load_player` and `evaluate`, which open a stored policy as its kind's class."""

from functools import partial
from os.path import exists
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ..core.config.loader import Overrides, given_values
from ..core.errors import InputError
from ..core.usercode.trust import is_given, require, trusting
from ..engine.evaluation.episodes import Evaluation
from ..engine.kind import kind_class, kind_of, programs_of
from ..engine.policy import Policy
from ..engine.storage.claims import program_claims
from ..engine.storage.policy_file import StoredPolicy, read_policy
from ..envs.search.policy import SearchPolicy
from ..envs.two_player.kind import TwoPlayerKind
from ..envs.two_player.player import GamePlayer, in_match
from .conditions import under_conditions

AnyPolicy = Policy | SearchPolicy


def load_policy(
    run: str | Path,
    checkpoint: str = "best",
    *,
    env: Any = None,
    overrides: Overrides = (),
    use_edits: bool = False,
    trust: bool = False,
) -> AnyPolicy:
    """Open a run folder's `best` or `last` policy, or a policy file. A user's own network runs its code.

    `overrides` change the `env` and `eval` keys under which it is evaluated. With `use_edits`, the user's
    code and data run as they are now, in place of the stored copies. `trust` allows somebody else's code.
    `env` is the environment in which it is evaluated, as in `train`. The policy acts without one.
    """
    with trusting(trust):
        stored = _opened(run, checkpoint, overrides, use_edits, env)
    return resolve_name(kind_class(stored.spec.config).POLICY)(stored)


def load_player(
    run: str | Path,
    checkpoint: str = "best",
    depth: int = 0,
    opponent: str | None = None,
    opening: int | None = None,
    *,
    nodes: int = 0,
    overrides: Overrides = (),
    use_edits: bool = False,
    trust: bool = False,
) -> GamePlayer:
    """Open a game's policy. `opponent` and `opening` replace `env.eval_opponent` and `env.eval_opening`.

    Connect Four's is a `Player`, which can search `depth` plies ahead, or `nodes` positions.
    """
    with trusting(trust):
        stored = _opened(run, checkpoint, overrides, use_edits)
        env = stored.spec.config.env
        if not isinstance(kind := kind_of(stored.spec), TwoPlayerKind):
            raise InputError(f"{stored.path} plays {env.id}, and this needs a policy for a two-player game.")
        return resolve_name(kind.POLICY)(in_match(stored, kind, opponent, opening), depth, nodes)


def load_for_scoring(
    run: str | Path,
    checkpoint: str,
    *,
    overrides: Overrides,
    use_edits: bool,
    opponent: str | None,
    opening: int | None,
    depth: int,
    nodes: int,
) -> AnyPolicy:
    """Open a policy with the flags of `rl eval`. Those of a match are refused unless it plays a game."""
    if opponent is None and opening is None and not depth and not nodes:
        return load_policy(run, checkpoint, overrides=overrides, use_edits=use_edits)
    return load_player(
        run, checkpoint, depth, opponent, opening, nodes=nodes, overrides=overrides, use_edits=use_edits
    )


def _opened(
    run: str | Path, checkpoint: str, overrides: Overrides, use_edits: bool, env: Any = None
) -> StoredPolicy:
    """Read a policy, and ask now for the trust that all of its later evaluations need."""
    stored = read_policy(run, checkpoint)
    require(run, program_claims(programs_of(stored.spec.config)))
    stored = under_conditions(stored, overrides, use_edits, env)
    if is_given():
        opponents = (
            stored.path.parent.parent / path for path in stored.spec.config.env.opponent_paths().values()
        )
        for path in filter(exists, opponents):
            read_policy(path, "best")
    return stored


def evaluate(
    run: str | Path,
    checkpoint: str = "best",
    episodes: int | None = None,
    seed: int = 0,
    *,
    env: Any = None,
    overrides: Overrides = (),
    use_edits: bool = False,
    trust: bool = False,
    render: bool = False,
    trace: str | Path | None = None,
    force: bool = False,
) -> Evaluation:
    """Score a policy: by default on 100 episodes, or on one more trial of a search's best parameters.

    With `render`, the episodes are shown as they are played, and the default is 5 of them.
    `env` is an environment to play in place of the run's, as in `train`. `trace` is a CSV file to write
    their steps to.
    """
    policy = load_policy(run, checkpoint, env=env, overrides=overrides, use_edits=use_edits, trust=trust)
    return score(policy, overrides, episodes, seed, render, trace, force)


def score(
    policy: AnyPolicy,
    overrides: Overrides,
    episodes: int | None,
    seed: int,
    render: bool,
    trace: str | Path | None = None,
    force: bool = False,
) -> Evaluation:
    """Evaluate a policy that was opened with `overrides`, among which `eval.episodes` may set the count."""
    if episodes is None and "eval.episodes" in given_values(overrides):
        episodes = policy.config.eval.episodes
    if render and trace is not None:
        raise InputError(
            "--trace and --render each play the episodes. Give one at a time, with the same --seed."
        )
    play = policy.watch if render else policy.evaluate
    play = play if trace is None else partial(policy.trace, trace, force=force)
    return play(seed=seed) if episodes is None else play(episodes, seed)
