"""A buffer that compresses its observations gives the batches of one that does not, in bounded memory."""

import copy
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from buffers.twin import stored

from rlrun.buffers import Prioritized, Replay, frames, memory_watch
from rlrun.core.errors import RunError
from rlrun.core.system import machine
from rlrun.core.types import Spaces, Step

ATARI = (84, 84)


def compressed(*arguments, **settings):
    with patch.multiple(frames, SMALLEST_FRAME=1, FEWEST_ROWS=1):
        return Replay(*arguments, **settings)


def dense(*arguments, **settings):
    with patch.object(frames, "SMALLEST_FRAME", np.inf):
        return Replay(*arguments, **settings)


def is_compressed(replay):
    return "frames" in replay.state()["log"]


def data_bytes(replay):
    return sum(map(len, replay.state()["log"]["frames"]["data"]))


class Screens:
    """Plays random episodes into several buffers. A screen is noise, and two bytes change each step."""

    def __init__(self, seed, shape, dtype="uint8", envs=1, end_chance=0.01, cut_chance=0.05):
        self.rng, self.shape, self.dtype = np.random.default_rng(seed), shape, np.dtype(dtype)
        self.envs, self.end_chance, self.cut_chance = envs, end_chance, cut_chance
        self.top = 2 if self.dtype == bool else 256  # Any bytes make a number, NaN among them.
        self.screens = self.noise((envs, np.prod(shape) * self.dtype.itemsize))
        self.running = set()

    def noise(self, shape):
        return self.rng.integers(self.top, size=shape, dtype=np.uint8)

    def observe(self, env):
        screen = self.screens[env]
        if self.rng.random() < self.cut_chance:
            screen[:] = self.noise(len(screen)) * self.rng.integers(2, dtype=np.uint8)
        screen[self.rng.integers(len(screen), size=2)] = self.noise(2)
        return screen.view(self.dtype).reshape(self.shape)

    def start(self, replays, env):
        observation = self.observe(env)
        self.running.add(env)
        for replay in replays:
            replay.start(observation, env=env)

    def step(self, replays, first=0, count=None):
        envs = range(first, first + (count or self.envs))
        for env in envs:
            if env not in self.running:
                self.start(replays, env)
        observations = np.stack([self.observe(env) for env in envs])
        ends = self.rng.random(len(envs)) < self.end_chance
        step = Step(observations, None, self.rng.random(len(envs)), 1.0 - ends, ends)
        self.running -= {env for env, end in zip(envs, ends, strict=True) if end}
        for replay in replays:
            replay.extend(np.zeros(len(envs), np.int64), step, first)

    def play(self, replays, steps):
        for _ in range(steps):
            self.step(replays)


def assert_same_transitions(replay, twin, count=10**6):
    """The buffers sample without replacement, so a large enough batch holds every transition."""
    assert len(replay) == len(twin)
    if len(twin):
        for found, expected in zip(replay.sample(count)[:7], twin.sample(count)[:7], strict=True):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            assert found.tobytes() == expected.tobytes()
            assert found.flags.writeable and found.flags.aligned


@pytest.mark.sampled(4)
@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_calls_gives_the_batches_of_a_dense_buffer(seed):
    rng = np.random.default_rng(seed)
    dtype = ["uint8", "bool", "int16", "float16", "float32", "float64"][seed % 6]
    shape, envs = [(97,), (9, 11), (2, 8, 8)][rng.integers(3)], int(rng.integers(1, 5))
    settings = {"capacity": [64, 450, 1200, None][seed // 6], "envs": envs, "replacement": False, "seed": 0}
    settings |= {"history": int(rng.integers(1, 5)), "n_step": int(rng.integers(1, 5))}
    both = [compressed(shape, dtype, **settings), dense(shape, dtype, **settings)]
    assert [is_compressed(replay) for replay in both] == [True, False]
    screens = Screens(seed, shape, dtype, envs)
    for call in range(3000):
        chance, env = rng.random(), int(rng.integers(envs))
        if call == 1400 and seed % 2:
            screens.running.clear()
            for replay in both:
                replay.clear()
        elif chance < 0.002:  # The state of the dense twin is what formats 1 and 2 hold.
            state, both[0] = stored(both[rng.integers(2)].state()), compressed(shape, dtype, **settings)
            both[0].load_state(state)
        elif chance < 0.01:
            screens.start(both, env)
        elif chance < 0.5 or call // 300 % 2:  # For long stretches, the other environments stand still.
            screens.step(both, 0 if call // 300 % 2 else env, 1)
        else:
            screens.step(both)
        assert_same_transitions(*both, 10**6 if call % 250 == 249 else 2)


def test_the_oldest_frames_outlive_the_slots_of_their_key_frames():
    both = [make((99,), "uint8", capacity=3200, replacement=False, seed=0) for make in (compressed, dense)]
    screens = Screens(0, (99,), end_chance=0, cut_chance=0)
    screens.screens[:, :50] = 0  # A key frame of pure noise would not need decoding.
    screens.play(both, 3190)
    for _ in range(80):
        screens.step(both)
        assert_same_transitions(*both)


@pytest.mark.parametrize("shape", [ATARI, (210, 160, 3)])
def test_observations_of_another_dtype_or_order_are_converted(shape):
    replay, picture = Replay(shape, "uint8", capacity=1000), np.indices(shape).sum(0) % 7
    replay.start(np.asfortranarray(picture))
    replay.add(0, 0, picture[::-1].astype(float))
    batch = replay.sample(1)
    assert is_compressed(replay)
    np.testing.assert_equal([batch.observations[0], batch.next_observations[0]], [picture, picture[::-1]])


@pytest.mark.parametrize(
    ("shape", "dtype", "capacity", "expected"),
    [
        ((4,), "float32", 10**5, False),
        ((10, 10, 10), "bool", 10**5, False),
        ((40, 40), "uint8", 10**5, False),
        (ATARI, "uint8", 999, False),
        (ATARI, "uint8", 1000, True),
        (ATARI, "uint8", None, True),
        ((42, 42), "float32", 10**5, True),
    ],
)
def test_only_large_observations_are_compressed(shape, dtype, capacity, expected):
    assert is_compressed(Replay(shape, dtype, capacity=capacity)) == expected


@pytest.mark.parametrize("envs", [1, 4])
def test_each_environment_is_compressed_against_its_own_key_frames(envs):
    replay = Replay(ATARI, "uint8", capacity=20_000, envs=envs)
    Screens(0, ATARI, envs=envs, end_chance=0, cut_chance=0).play([replay], 127)
    key_frames = 4 * envs * 84 * 84  # They are noise, and the other frames differ by up to 62 bytes.
    assert key_frames < data_bytes(replay) < key_frames + 300 * replay.rows


@pytest.mark.parametrize("noisy_share", [1, 0.89])
def test_no_input_takes_5_percent_more_than_its_raw_bytes(noisy_share):
    """The smallest log that is compressed has the largest share of bookkeeping."""
    rng, rows, noisy = np.random.default_rng(0), frames.FEWEST_ROWS, int(noisy_share * frames.SMALLEST_FRAME)
    screen = np.zeros(frames.SMALLEST_FRAME, np.uint8)
    Screens(0, screen.shape).play([Replay(screen.shape, "uint8")], 1)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        replay = Replay(screen.shape, "uint8", capacity=rows)
        replay.start(screen)
        for _ in range(3 * rows):
            screen[:noisy] = rng.integers(256, size=noisy)
            replay.add(0, 0, screen)
        peak = tracemalloc.get_traced_memory()[1] - 8 * noisy
    finally:
        tracemalloc.stop()
    assert is_compressed(replay) and rows * noisy < peak < 1.05 * rows * screen.nbytes


@pytest.mark.parametrize(("capacity", "steps"), [(1000, 0), (1000, 30), (1000, 700), (None, 700)])
def test_a_loaded_buffer_reaches_the_very_state_of_an_unbroken_one(capacity, steps):
    kept, loaded = (Replay(ATARI, "uint8", capacity=capacity, envs=2, seed=0) for _ in range(2))
    Screens(1, ATARI, envs=2).play([loaded], 1100)
    screens = Screens(0, ATARI, envs=2)
    screens.play([kept], steps)
    loaded.load_state(stored(kept.state()))
    loaded.load_state(loaded.state())
    both = [kept, loaded]
    screens.play(both, 400)
    np.testing.assert_equal(*(replay.state()["log"] for replay in both))
    assert_same_transitions(copy.deepcopy(loaded), kept, 50)


def test_saving_copies_no_frames_and_loading_copies_them_once():
    full, empty = (Replay(ATARI, "uint8", capacity=1000) for _ in range(2))
    Screens(0, ATARI, cut_chance=1).play([full], 1100)
    tracemalloc.start()
    try:
        state = full.state()
        saving = tracemalloc.get_traced_memory()[1]
        empty.load_state(state)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.05 * data_bytes(full) and data_bytes(full) < loading < 1.1 * data_bytes(full)


def small_state():
    replay = compressed((99,), "uint8", capacity=500)
    Screens(0, (99,)).play([replay], 700)
    return stored(replay.state())


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log.pop("frames"),
        lambda log: log["frames"]["data"].pop(),
        lambda log: log["frames"].update(data=None),
        lambda log: log["frames"].update(data=[piece.astype(int) for piece in log["frames"]["data"]]),
        lambda log: log["frames"].update(index=log["frames"]["index"][:-16]),
        lambda log: log["frames"].update(index=log["frames"]["index"][:-3]),
        lambda log: log["frames"].update(index=log["frames"]["index"][::-1].copy()),
        lambda log: log.update(written=log["written"] + 1),
        lambda log: log.update(written=7),
        lambda log: log.update(observations=np.zeros((1, 99), np.uint8)),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(damage):
    state = small_state()
    both = [make((99,), "uint8", capacity=500, seed=0) for make in (compressed, dense)]
    Screens(1, (99,)).play(both, 20)
    damage(state["log"])
    with pytest.raises(ValueError, match="damaged"):
        both[0].load_state(state)
    assert_same_transitions(*both, 50)


def test_a_dense_buffer_refuses_observations_that_would_broadcast():
    replay = dense((99,), "uint8", capacity=500)
    Screens(0, (99,)).play([replay], 5)
    state = stored(replay.state())
    state["log"]["observations"] = state["log"]["observations"][:1]
    with pytest.raises(ValueError, match="damaged"):
        replay.load_state(state)


@pytest.mark.parametrize("part", ["index", "data"])
def test_altered_bytes_raise_nothing_but_a_clear_error(part):
    """A file's checksum catches every altered byte. Without one, some only change a pixel."""
    rng, whole, errors = np.random.default_rng(0), small_state(), []
    for _ in range(100):
        state, replay = copy.deepcopy(whole), compressed((99,), "uint8", capacity=500)
        saved = state["log"]["frames"]
        array = saved["index"] if part == "index" else saved["data"][rng.integers(len(saved["data"]))]
        array[rng.integers(len(array))] ^= 1 << rng.integers(8)
        try:
            replay.load_state(state)
            replay.sample(2000)
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) > 5 and all("observations are damaged" in error for error in errors)


def test_the_estimate_counts_on_compression_only_for_large_pictures_of_bytes():
    def estimate(shape, dtype):
        return Replay.bytes_needed(Spaces(shape, dtype, 6), 10**6, Prioritized()) / 10**6

    assert 600 < estimate(ATARI, "uint8") < 800
    assert estimate(ATARI, "float32") > 4 * 84 * 84 and estimate((40, 40), "uint8") > 40 * 40


def test_frames_that_outgrow_the_memory_bring_a_warning_and_then_an_error(monkeypatch, caplog):
    monkeypatch.setattr(memory_watch, "INTERVAL", 100_000)
    both = [make(ATARI, "uint8", capacity=1000, replacement=False, seed=0) for make in (Replay, dense)]
    monkeypatch.setattr(machine, "free_memory", lambda: 2_000_000 - data_bytes(both[0]))
    screens = Screens(0, ATARI, cut_chance=1)
    screens.play(both, 100)
    assert caplog.text.count("more to fill up") == 1
    with pytest.raises(RunError, match=r"take 1\.[89] MB .* memory is left.* smaller buffer\.capacity"):
        screens.play(both, 900)
    assert caplog.text.count("more to fill up") == 1
    assert_same_transitions(*both)

    for saved in both:
        with pytest.raises(RunError, match="memory is left"):
            Replay(ATARI, "uint8", capacity=1000).load_state(saved.state())


def test_frames_that_fit_bring_no_warning(monkeypatch, caplog):
    monkeypatch.setattr(memory_watch, "INTERVAL", 100_000)
    replay = Replay(ATARI, "uint8", capacity=1000)
    monkeypatch.setattr(machine, "free_memory", lambda: 2_000_000 - data_bytes(replay))
    Screens(0, ATARI).play([replay], 2000)
    assert data_bytes(replay) > 200_000 and not caplog.text
