"""Finds the tag of the metric by which runs are compared, and reads its curve from a run's log."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import DamagedFileError, InputError
from ...core.measures import CUT_EPISODES, HUMAN_NORMALIZED
from ...core.wording import clipped, did_you_mean, size_text
from ...engine.kind import Task
from ...engine.storage.metrics import METRICS_FILE, SECONDS

RETURN = "eval/return"
CUTS = f"eval/{CUT_EPISODES}"
EPISODE = "episode/"
"""The start of the tags that are logged for each training episode."""
BINS = 20
"""Single episodes are noisy, so they are averaged within this many equal stretches of a run."""
MAX_LINE = 1_000_000


class Metric(NamedTuple):
    tag: str = RETURN
    lower_is_better: bool = False

    @property
    def name(self) -> str:
        """What a figure calls the metric."""
        return self.tag.removeprefix("eval/")

    def on(self, task: Task) -> Task:
        """Return the task as this metric scores it. Its own direction holds only for returns."""
        if self.rises_with("return"):
            return task if self.tag == RETURN else task._replace(axes=(task.axes[0], self.tag))
        sign = -1 if self.lower_is_better else 1
        human = (0.0, 1.0) if task.random_and_human and self.rises_with(HUMAN_NORMALIZED) else None
        return task._replace(sign=sign, axes=(task.axes[0], self.name), random_and_human=human)

    def rises_with(self, measure: str) -> bool:
        """Whether this is that measure, of evaluation or of training, and more of it is better."""
        return self.tag in (f"eval/{measure}", EPISODE + measure) and not self.lower_is_better


def resolve_tag(name: str, tags: Collection[str]) -> str:
    """Find the tag that a user's name stands for: itself, or else an evaluation's, or else an episode's."""
    for tag in (name, f"eval/{name}", f"{EPISODE}{name}"):
        if tag in tags:
            return tag
    matches = sorted(tag for tag in tags if tag.endswith(f"/{name}"))
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"--metric: {clipped(name)} could be {' or '.join(matches)}. Give the whole tag.")
    hint = did_you_mean(name, [*tags, *(tag.rpartition("/")[2] for tag in tags)])
    logged = ", ".join(sorted(tags)) or "nothing yet"
    raise InputError(f"--metric: no run logs {clipped(name)}.{hint} The runs log {logged}.")


def logged_tags(runs: Iterable[Path]) -> set[str]:
    tags: set[str] = set()
    for run in runs:
        with suppress(OSError, ValueError, DamagedFileError):  # Reading the run's curve reports the damage.
            keys = {key for block in _blocks(run) for key in re.findall(rb'("[^"\n]+"):', block)}
            tags |= {*map(json.loads, keys)}
    return tags - {"step"}


def read_curve(run: Path, tag: str) -> np.ndarray:
    """Return [3, points]: the step, the seconds and the value of each finite point that a run has logged."""
    path = run / METRICS_FILE
    try:
        word = json.dumps(tag).encode()
        lines = (json.loads(line) for block in _blocks(run) for line in _lines_with(block, word))
        points = ((line["step"], line[SECONDS], line[tag]) for line in lines)
        return finite(np.fromiter(points, (float, 3)).T)
    except OSError as error:
        raise DamagedFileError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise DamagedFileError(f"{path} is damaged: it is not UTF-8 text.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedFileError(f"{path} is damaged.") from error


def last_logged_step(run: Path) -> int:
    """Return how far a run's log goes, which is past its newest checkpoint unless the run ended in order."""
    try:
        with (run / METRICS_FILE).open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - 2**16))
            return max(map(int, re.findall(rb'\{"step": (\d+),', file.read())), default=0)
    except OSError:
        return 0


def finite(curve: np.ndarray) -> np.ndarray:
    return curve[:, np.isfinite(curve).all(0)]


def binned(curve: np.ndarray, steps: int) -> np.ndarray:
    """Average [3, episodes] within each of `BINS` stretches of `steps`. A mean stands at a stretch's end."""
    ends = np.ceil(np.arange(1, BINS + 1) * steps / BINS)
    places = np.searchsorted(ends, curve[0]).clip(max=BINS - 1)
    points = [
        (ends[place], curve[1, places == place].max(), curve[2, places == place].mean())
        for place in np.unique(places)
    ]
    return np.array(points, float).reshape(-1, 3).T


def _blocks(run: Path) -> Iterator[bytes]:
    """Yield a run's log in pieces that end with a line, since all of it may not fit in memory.

    The pieces stay bytes, because decoding them all would triple the time.
    """
    path = run / METRICS_FILE
    with path.open("rb") as file:
        file.readline(MAX_LINE).decode()  # This refuses UTF-16, in which no tag would be found.
        file.seek(0)
        while (block := file.read(MAX_LINE) + file.readline(MAX_LINE)).endswith(b"\n"):
            yield block
    if len(block.rpartition(b"\n")[2]) >= MAX_LINE:
        raise DamagedFileError(f"{path} is damaged: it has a line of over {size_text(MAX_LINE)}.")
    # An editor may have changed the line breaks, or dropped the last one.
    yield block.replace(b"\r", b"\n") + (b"\n" if block.endswith(b"}") else b"")


def _lines_with(data: bytes, word: bytes) -> Iterator[bytes]:
    """Yield the whole lines that hold `word`. A live run may be in the middle of writing its last line."""
    end = 0
    while (at := data.find(word, end)) >= 0 and (end := data.find(b"\n", at)) >= 0:
        yield data[data.rfind(b"\n", 0, at) + 1 : end]
