"""Opens a stored policy, through the table of the kinds that have a policy class of their own."""

from pathlib import Path

from ...core.config.loader import Overrides, given_values
from ...core.errors import InputError
from ..evaluation import Evaluation
from ..kinds.connect4.player import Player
from ..kinds.search.policy import SearchPolicy
from ..kinds.table import kind_of
from ..kinds.two_player.kind import TwoPlayerKind
from ..kinds.two_player.player import GamePlayer, in_match
from ..run_dir.policy_file import read_policy
from .conditions import under_conditions
from .policy import Policy

AnyPolicy = Policy | SearchPolicy

_PLAYER_CLASSES: dict[str, type[GamePlayer]] = {"connect4": Player, "game": GamePlayer}
_POLICY_CLASSES: dict[str, type[AnyPolicy]] = {**_PLAYER_CLASSES, "search": SearchPolicy}


def load_policy(
    run: str | Path, checkpoint: str = "best", *, overrides: Overrides = (), use_edits: bool = False
) -> AnyPolicy:
    """Open a run folder's `best` or `last` policy, or a policy file. A user's own network runs its code.

    `overrides` change the `env` and `eval` keys under which it is evaluated. With `use_edits`, the user's
    code and data run as they are now, in place of the stored copies.
    """
    stored = under_conditions(read_policy(run, checkpoint), overrides, use_edits)
    return _POLICY_CLASSES.get(stored.setup.config.env.kind, Policy)(stored)


def load_player(
    run: str | Path,
    checkpoint: str = "best",
    depth: int = 0,
    opponent: str | None = None,
    opening: int | None = None,
    *,
    overrides: Overrides = (),
    use_edits: bool = False,
) -> GamePlayer:
    """Open a game's policy. `opponent` and `opening` replace `env.eval_opponent` and `env.eval_opening`.

    Connect Four's is a `Player`, which can look `depth` plies ahead.
    """
    stored = under_conditions(read_policy(run, checkpoint), overrides, use_edits)
    env = stored.setup.config.env
    if not isinstance(kind := kind_of(stored.setup), TwoPlayerKind):
        raise InputError(f"{stored.path} plays {env.id}, and this needs a policy for a two-player game.")
    return _PLAYER_CLASSES[env.kind](in_match(stored, kind, opponent, opening), depth)


def evaluate(
    run: str | Path,
    checkpoint: str = "best",
    episodes: int | None = None,
    seed: int = 0,
    *,
    overrides: Overrides = (),
    use_edits: bool = False,
    render: bool = False,
) -> Evaluation:
    """Score a policy: by default on 100 episodes, or on one more trial of a search's best parameters.

    With `render`, the episodes are shown as they are played, and the default is 5 of them.
    """
    policy = load_policy(run, checkpoint, overrides=overrides, use_edits=use_edits)
    return score(policy, overrides, episodes, seed, render)


def score(
    policy: AnyPolicy, overrides: Overrides, episodes: int | None, seed: int, render: bool
) -> Evaluation:
    """Evaluate a policy that was opened with `overrides`, among which `eval.episodes` may set the count."""
    if episodes is None and "eval.episodes" in given_values(overrides):
        episodes = policy.config.eval.episodes
    play = policy.watch if render else policy.evaluate
    return play(seed=seed) if episodes is None else play(episodes, seed)
