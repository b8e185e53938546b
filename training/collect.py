"""`collect`, which records a stored policy's episodes as a Minari data set."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os.path import lexists
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from ..core.errors import InputError
from ..core.seeds import Purpose
from ..core.usercode.trust import trusting
from ..engine.control import ControlKind
from ..engine.kind import kind_of
from ..engine.policy import Policy
from ..engine.storage.files import PARTIAL, writing
from ..engine.storage.outputs import check_place
from ..engine.storage.policy_file import check_episodes, read_policy
from .conditions import under_conditions


@dataclass(frozen=True)
class Collected:
    """What `collect` recorded."""

    path: Path
    policy: Path
    episodes: int
    steps: int
    epsilon: float
    mean_return: float
    cut_episodes: int
    """How many episodes `eval.max_steps` cut short. They are recorded as truncated."""


def collect(
    run: str | Path,
    out: str | Path,
    episodes: int,
    epsilon: float | None = None,
    *,
    checkpoint: str = "best",
    seed: int = 0,
    use_edits: bool = False,
    trust: bool = False,
    stop: Event | None = None,
) -> Collected:
    """Record episodes into `out`, which must be new or empty. It appears only once it is whole.

    `epsilon` is the share of random actions, by default the run's `eval.epsilon`. No evaluation plays the
    same episodes, whatever `seed` is. Setting `stop` raises `KeyboardInterrupt`, and leaves nothing.
    """
    from ..engine.datasets.recorder import EpisodeWriter  # It needs an extra.

    check_episodes(episodes)
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise InputError(f"epsilon is a share of the actions, so from 0 to 1, not {epsilon}.")
    conditions = {} if epsilon is None else {"eval.epsilon": epsilon}
    with trusting(trust):
        stored = under_conditions(read_policy(run, checkpoint), conditions, use_edits)
    policy, kind, out = Policy(stored), kind_of(stored.spec), Path(out)
    assert isinstance(kind, ControlKind)  # `Policy` refuses any other.
    if lexists(out) and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and is left as it is. Give a new or empty folder.")
    check_place(out / "data", "collect")
    kind.check_environment()
    epsilon, target = policy.config.eval.epsilon, out.resolve()
    with writing(out):
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(PARTIAL, f"{target.name[:100]}-", target.parent)
    with scratch:
        (folder := Path(scratch.name, "dataset")).mkdir()
        origin = f"rlrun, {policy.config.env.id} at step {policy.step}, epsilon {epsilon:g}"
        record = EpisodeWriter(
            folder, target.name, stored.spec.interface, origin, partial(writing, out), stop or Event()
        )
        # A task with workers may not bear a second copy in one process, and copies of one whose episodes do
        # not follow from their seeds would each play the same ones.
        is_single = getattr(policy.config.env, "workers", 0) or not kind.episodes_follow_seeds()
        count = 1 if is_single else min(episodes, policy.config.eval.count)
        with closing(kind.recording_envs(count, record)) as envs:
            played = policy.play(envs, episodes, seed, Purpose.COLLECT)
            record.finish()
        with writing(out):
            target.mkdir(exist_ok=True)
            (folder / "data").rename(target / "data")
    steps = sum(played.lengths)
    return Collected(out, stored.path, episodes, steps, epsilon, played.mean_return, played.cut_episodes)
