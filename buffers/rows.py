"""The rows of the replay log, and the kernels that link them, sum their rewards and read them.

A row stands for one observation and the action taken from it. Its id counts up for ever, and it lives in slot
`id % len(rows)`. A link to an id below the oldest one kept is a link to an overwritten row.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..core.kernels.jit import lean_kernel

NONE = -1
"""The id that stands for no row."""

NOT_RUNNING, NOT_FINITE = -1, -2
"""The codes with which `append` refuses a step."""

EPISODE = np.dtype(
    [("latest", np.int64), ("score", np.float64), ("length", np.int64), ("running", np.bool_)], align=True
)
"""An environment's latest episode: its newest row, its undiscounted return and its steps."""


def row_dtype(action_dtype: DTypeLike) -> np.dtype:
    """Return the record type of a row. One record keeps a transition's fields together in memory."""
    return np.dtype(
        [
            ("previous", np.int64),  # The ids of the neighbouring rows in the episode.
            ("following", np.int64),
            ("bootstrap", np.int64),  # The row n steps on. It is set while the row can be sampled.
            ("reward", np.float64),  # The discounted sum over the steps so far.
            ("discount", np.float64),  # The product over those steps.
            ("action", action_dtype),
        ],
        align=True,
    )


@lean_kernel
def _claim(
    rows: np.ndarray, row_id: int, previous: int, history: int, expired: np.ndarray, count: int
) -> int:
    """Give a new row its slot, which expires the transitions that needed the row that was there.

    Their slots are appended to `expired[:count]`, and the new count is returned.
    """
    size = len(rows)
    if row_id >= size:
        needing = row_id - size
        for _ in range(history):
            old = rows[needing % size]
            if old["bootstrap"] != NONE:
                old["bootstrap"] = NONE
                expired[count] = needing % size
                count += 1
            needing = old["following"]
            if needing == NONE:
                break
    row = rows[row_id % size]
    row["previous"], row["following"], row["bootstrap"] = previous, NONE, NONE
    row["reward"], row["discount"] = 0.0, 1.0
    return count


@lean_kernel
def _has_history(rows: np.ndarray, row_id: int, history: int, oldest: int) -> bool:
    """Return whether the earlier observations of a row's stack are still in the log."""
    for _ in range(history - 1):
        row_id = rows[row_id % len(rows)]["previous"]
        if row_id < oldest:
            return row_id == NONE
    return True


@lean_kernel
def begin(
    rows: np.ndarray, first_id: int, episodes: np.ndarray, envs: np.ndarray, history: int, expired: np.ndarray
) -> int:
    """Add the first row of an episode in each of `envs`. Returns how many slots it wrote to `expired`."""
    lost = 0
    for i in range(len(envs)):
        lost = _claim(rows, first_id + i, NONE, history, expired, lost)
        episode = episodes[envs[i]]
        episode["latest"], episode["score"], episode["length"], episode["running"] = first_id + i, 0, 0, True
    return lost


@lean_kernel
def append(
    rows: np.ndarray,
    first_id: int,
    episodes: np.ndarray,
    first_env: int,
    actions: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    ends: np.ndarray,
    skipped: np.ndarray,
    gamma: float,
    n_step: int,
    history: int,
    expired: np.ndarray,
    completed: np.ndarray,
) -> tuple[int, int, int, int]:
    """Add a row for each step that is not `skipped`, and add its reward to the n rows before it.

    Returns how many slots it wrote to `expired` (no longer to be sampled) and to `completed` (now to be
    sampled), how many rows it added, and how many episodes ended. If it refuses, it changes nothing and
    returns the reason first.
    """
    size, count, lost, gained, added, ended = len(rows), len(actions), 0, 0, 0, 0
    for i in range(count):
        if skipped[i]:
            continue
        if not episodes[first_env + i]["running"]:
            return NOT_RUNNING, 0, 0, 0
        if not (np.isfinite(rewards[i]) and np.isfinite(discounts[i])):
            return NOT_FINITE, 0, 0, 0
    for i in range(count):
        if not skipped[i]:
            lost = _claim(rows, first_id + added, episodes[first_env + i]["latest"], history, expired, lost)
            added += 1
    oldest, new = max(first_id + added - size, 0), first_id - 1
    for i in range(count):
        if skipped[i]:
            continue
        new += 1
        episode, end = episodes[first_env + i], ends[i] != 0
        waiting: int = episode["latest"]
        episode["latest"], episode["running"] = new, not end
        episode["score"] += rewards[i]
        episode["length"] += 1
        ended += end
        for age in range(n_step):
            if waiting < oldest:
                break
            row = rows[waiting % size]
            if age == 0:
                row["action"], row["following"] = actions[i], new
            row["reward"] += row["discount"] * rewards[i]
            row["discount"] *= gamma * discounts[i]
            if (end or age == n_step - 1) and _has_history(rows, waiting, history, oldest):
                row["bootstrap"] = new
                completed[gained] = waiting % size
                gained += 1
            waiting = row["previous"]
    return lost, gained, added, ended


@lean_kernel
def truncate(
    rows: np.ndarray, last: int, oldest: int, n_step: int, history: int, completed: np.ndarray
) -> int:
    """End an episode at row `last`, as a time limit would. Returns the slots written to `completed`."""
    gained, waiting = 0, last
    for age in range(n_step):
        if waiting < oldest:
            break
        row = rows[waiting % len(rows)]
        if age > 0 and _has_history(rows, waiting, history, oldest):
            row["bootstrap"] = last
            completed[gained] = waiting % len(rows)
            gained += 1
        waiting = row["previous"]
    return gained


@lean_kernel
def episode_slots(rows: np.ndarray, last: int, oldest: int, slots: np.ndarray) -> int:
    """Write the slots of an episode's transitions, last first, and return how many there are."""
    count = 0
    while last >= oldest:
        row = rows[last % len(rows)]
        if row["bootstrap"] != NONE:
            slots[count] = last % len(rows)
            count += 1
        last = row["previous"]
    return count


@lean_kernel
def gather(
    rows: np.ndarray,
    written: int,
    slots: np.ndarray,
    ids: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    frames: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, float]:
    """Read transitions into [batch] arrays. Returns their summed age (NONE if a slot holds none) and weight.

    `frames` [2, batch, history] gets the slots of both stacks. An episode's first row repeats.
    """
    size, history, ages, weight = len(rows), frames.shape[2], 0, 0.0
    used, newest = min(written, size), (written - 1) % size
    for i in range(len(slots)):
        slot = slots[i]
        if not 0 <= slot < used or rows[slot]["bootstrap"] == NONE:
            return NONE, 0.0
        row = rows[slot]
        age = newest - slot + size * (slot > newest)
        ids[i] = written - 1 - age
        actions[i], rewards[i], discounts[i] = row["action"], row["reward"], row["discount"]
        frames[0, i, history - 1], frames[1, i, history - 1] = slot, row["bootstrap"] % size
        ages += age
        weight += weights[i]
    for frame in range(history - 2, -1, -1):
        for side in range(2):
            for i in range(len(slots)):
                later = frames[side, i, frame + 1]
                previous = rows[later]["previous"]
                frames[side, i, frame] = later if previous == NONE else previous % size
    return ages, weight


@lean_kernel
def read_options(rows: np.ndarray, options: np.ndarray, slots: np.ndarray, actions: np.ndarray) -> None:
    """Write the factored actions [batch, choices] of `slots`. `options` has them at the next rows."""
    for i in range(len(slots)):
        taken = options[rows[slots[i]]["following"] % len(rows)]
        for choice in range(len(taken)):
            actions[i, choice] = taken[choice]


@lean_kernel
def fold(
    rows: np.ndarray,
    slots: np.ndarray,
    n_step: int,
    gamma: float,
    rewards: np.ndarray,
    discounts: np.ndarray,
    frames: np.ndarray,
) -> None:
    """Turn a batch of undiscounted single steps into n-step transitions, or as many steps as have been taken.

    `frames` [batch, history] gets the slots of the stacks after those steps.
    """
    for i in range(len(slots)):
        slot, reward, discount = slots[i], 0.0, 1.0
        for _ in range(n_step):
            row = rows[slot]
            if row["bootstrap"] == NONE:
                break
            reward += discount * row["reward"]
            discount *= gamma * row["discount"]
            slot = row["bootstrap"] % len(rows)
        rewards[i], discounts[i] = reward, discount
        frames[i, frames.shape[1] - 1] = slot
    stack_slots(rows, frames)


@lean_kernel
def stack_slots(rows: np.ndarray, frames: np.ndarray) -> None:
    """Fill in the earlier slots of each stack in `frames` [batch, history], given its last."""
    for i in range(len(frames)):
        for frame in range(frames.shape[1] - 1, 0, -1):
            previous = rows[frames[i, frame]]["previous"]
            frames[i, frame - 1] = frames[i, frame] if previous == NONE else previous % len(rows)


@lean_kernel
def stretch(rows: np.ndarray, oldest: int, slot: int, back: int, forward: int, slots: np.ndarray) -> int:
    """Write the slots of an episode from `back` steps before `slot` to `forward` after it, and count them.

    It has fewer where the episode ends, has not yet got there, or has expired.
    """
    for _ in range(back):
        previous = rows[slot]["previous"]
        if previous < oldest or rows[previous % len(rows)]["bootstrap"] == NONE:
            break
        slot, forward = previous % len(rows), forward + 1
    for count in range(forward + 1):
        slots[count], following = slot, rows[slot]["following"]
        if following == NONE:
            return count + 1
        slot = following % len(rows)
    return forward + 1


@lean_kernel
def futures(
    rows: np.ndarray, slots: np.ndarray, draws: np.ndarray, chosen: np.ndarray, paths: np.ndarray
) -> None:
    """For each slot, choose evenly among the later rows of its episode, by a draw from [0, 1).

    `paths` [batch, n + 1] gets the slot itself and the n that follow it, with NONE beyond the newest.
    """
    for i in range(len(slots)):
        paths[i, :] = NONE
        paths[i, 0] = slot = slots[i]
        later = 0
        while rows[slot]["following"] != NONE:
            slot, later = rows[slot]["following"] % len(rows), later + 1
            if later < paths.shape[1]:
                paths[i, later] = slot
        for _ in range(int(draws[i] * later)):
            slot = rows[slot]["previous"] % len(rows)
        chosen[i] = slot


@lean_kernel
def locate(
    rows: np.ndarray, written: int, ids: np.ndarray, errors: np.ndarray, slots: np.ndarray, kept: np.ndarray
) -> int:
    """Write the slot and error of each transition that is still there and has a finite error."""
    count, oldest = 0, max(written - len(rows), 0)
    for i in range(len(ids)):
        slot = ids[i] % len(rows)
        if oldest <= ids[i] < written and rows[slot]["bootstrap"] != NONE and np.isfinite(errors[i]):
            slots[count], kept[count] = slot, errors[i]
            count += 1
    return count
