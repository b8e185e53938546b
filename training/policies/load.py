"""Opens a stored policy, through the table of the kinds that have a policy class of their own."""

from os.path import exists
from pathlib import Path

from ...core.config.loader import Overrides, given_values
from ...core.errors import InputError
from ...core.project.trust import is_given, require, trusting
from ..evaluation import Evaluation
from ..kinds.connect4.player import Player
from ..kinds.search.policy import SearchPolicy
from ..kinds.table import kind_class, kind_of
from ..kinds.two_player.kind import TwoPlayerKind
from ..kinds.two_player.player import GamePlayer, in_match
from ..run_dir.claims import program_claims
from ..run_dir.policy_file import StoredPolicy, read_policy
from .conditions import under_conditions
from .policy import Policy

AnyPolicy = Policy | SearchPolicy

_PLAYER_CLASSES: dict[str, type[GamePlayer]] = {"connect4": Player, "game": GamePlayer}
_POLICY_CLASSES: dict[str, type[AnyPolicy]] = {**_PLAYER_CLASSES, "search": SearchPolicy}


def load_policy(
    run: str | Path,
    checkpoint: str = "best",
    *,
    overrides: Overrides = (),
    use_edits: bool = False,
    trust: bool = False,
) -> AnyPolicy:
    """Open a run folder's `best` or `last` policy, or a policy file. A user's own network runs its code.

    `overrides` change the `env` and `eval` keys under which it is evaluated. With `use_edits`, the user's
    code and data run as they are now, in place of the stored copies. `trust` allows somebody else's code.
    """
    with trusting(trust):
        stored = _opened(run, checkpoint, overrides, use_edits)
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
    trust: bool = False,
) -> GamePlayer:
    """Open a game's policy. `opponent` and `opening` replace `env.eval_opponent` and `env.eval_opening`.

    Connect Four's is a `Player`, which can look `depth` plies ahead.
    """
    with trusting(trust):
        stored = _opened(run, checkpoint, overrides, use_edits)
        env = stored.setup.config.env
        if not isinstance(kind := kind_of(stored.setup), TwoPlayerKind):
            raise InputError(f"{stored.path} plays {env.id}, and this needs a policy for a two-player game.")
        return _PLAYER_CLASSES[env.kind](in_match(stored, kind, opponent, opening), depth)


def _opened(run: str | Path, checkpoint: str, overrides: Overrides, use_edits: bool) -> StoredPolicy:
    """Read a policy, and ask now for the trust that all of its later evaluations need."""
    stored = read_policy(run, checkpoint)
    config = stored.setup.config
    require(run, program_claims(kind_class(config).programs(config)))
    stored = under_conditions(stored, overrides, use_edits)
    if is_given():
        opponents = (
            stored.path.parent.parent / path for path in stored.setup.config.env.opponent_paths().values()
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
    overrides: Overrides = (),
    use_edits: bool = False,
    trust: bool = False,
    render: bool = False,
) -> Evaluation:
    """Score a policy: by default on 100 episodes, or on one more trial of a search's best parameters.

    With `render`, the episodes are shown as they are played, and the default is 5 of them.
    """
    policy = load_policy(run, checkpoint, overrides=overrides, use_edits=use_edits, trust=trust)
    return score(policy, overrides, episodes, seed, render)


def score(
    policy: AnyPolicy, overrides: Overrides, episodes: int | None, seed: int, render: bool
) -> Evaluation:
    """Evaluate a policy that was opened with `overrides`, among which `eval.episodes` may set the count."""
    if episodes is None and "eval.episodes" in given_values(overrides):
        episodes = policy.config.eval.episodes
    play = policy.watch if render else policy.evaluate
    return play(seed=seed) if episodes is None else play(episodes, seed)
