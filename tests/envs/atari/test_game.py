import gymnasium as gym
import numpy as np
import pytest
from ale_py import AtariEnv as AleEnv

from rlrun.buffers import Elite, Prioritized, Replay, Uniform
from rlrun.core.errors import ConfigError
from rlrun.core.spaces.history import History
from rlrun.core.types import Spaces
from rlrun.envs.atari.game import AtariEnvs, AtariGame, probe, rom_name
from rlrun.envs.atari.scores import RANDOM_AND_HUMAN, human_normalized
from rlrun.envs.atari.section import AtariEnv


def settings(game="Pong", **keys):
    return AtariEnv(id=game, **{"sticky_actions": 0} | keys)


def make_envs(config, count=1):
    return AtariEnvs(config, probe(config), count)


def play(game, seed, actions):
    frames = [game.reset(seed=seed)[0]]
    return np.stack(frames + [game.step(action)[0] for action in actions])


@pytest.mark.parametrize(
    "name",
    [
        "RoadRunner",
        "ALE/RoadRunner-v5",
        "RoadRunnerNoFrameskip-v4",
        "RoadRunner-v4",
        "road_runner",
        "ale/roadrunner",
    ],
)
def test_any_spelling_names_the_game(name):
    assert rom_name(name) == "road_runner"


@pytest.mark.parametrize(
    ("name", "hint"), [("Pnog", "Did you mean Pong"), ("Joust", "one-player"), ("", "ALE/Pong-v5")]
)
def test_an_unknown_game_is_refused(name, hint):
    with pytest.raises(ConfigError, match=hint):
        rom_name(name)


@pytest.mark.parametrize("name", ["Pong", "ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_no_spelling_skips_frames_twice(name):
    game = AtariGame(settings(name, noop_max=0))
    play(game, 0, [0] * 10)
    assert game.ale.getEpisodeFrameNumber() == 40


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("rom", "keys"), [("pong", {}), ("space_invaders", {"size": 42, "grayscale": False})]
)
def test_frames_and_rewards_are_those_of_gymnasiums_preprocessing(rom, keys):
    config = settings(rom, noop_max=0, **keys)
    ours = AtariGame(config)
    twin = gym.wrappers.AtariPreprocessing(
        AleEnv(rom, frameskip=1, repeat_action_probability=0),
        noop_max=0,
        screen_size=config.size,
        grayscale_obs=config.grayscale,
    )
    np.testing.assert_array_equal(ours.reset(seed=0)[0], twin.reset(seed=0)[0])
    rewards = []
    for action in np.random.default_rng(0).integers(6, size=200):
        (frame, *outcome, _), (expected, *twins, _) = ours.step(action), twin.step(action)
        np.testing.assert_array_equal(frame, expected)
        assert outcome == twins
        rewards.append(outcome[0])
    assert any(rewards)


def test_without_pooling_the_frame_is_the_last_screen_cropped():
    game = AtariGame(settings("SpaceInvaders", max_pool=False, crop=[30, 30, 4, 6], size=150))
    frame = play(game, 0, [1] * 60)[-1]
    np.testing.assert_array_equal(frame, game.ale.getScreenGrayscale()[30:180, 4:154])
    with pytest.raises(ConfigError, match="leaves nothing"):
        AtariGame(settings(crop=[0, 0, 80, 80]))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["Pong", "Breakout", "RoadRunner", "Seaquest", "Qbert"])
def test_a_game_depends_on_its_seed_and_not_on_the_games_before(name):
    fresh, used = (AtariGame(settings(name, sticky_actions=0.25)) for _ in range(2))
    actions = np.random.default_rng(0).integers(fresh.action_space.n, size=120)
    other = play(used, 1, actions)
    first = play(fresh, 2, actions)
    np.testing.assert_array_equal(first, play(used, 2, actions))
    assert not np.array_equal(first, other)


class Spy:
    def __init__(self, ale):
        self.ale, self.actions = ale, []

    def act(self, action):
        self.actions.append(action.value)
        return self.ale.act(action)

    def __getattr__(self, name):
        return getattr(self.ale, name)


def test_actions_stick_frame_by_frame():
    """After a change of action, frame k still has the old one with probability p ** (k + 1)."""
    game = AtariGame(settings(sticky_actions=0.5, noop_max=0, size=5))
    game.ale = spy = Spy(game.ale)
    asked = np.arange(600) % 2
    play(game, 0, asked)
    taken = np.reshape(spy.actions, (-1, 4))
    changed = taken[:-1, -1] != asked[1:]
    stuck = (taken[1:] != asked[1:, None])[changed].mean(0)
    np.testing.assert_allclose(stuck, [0.5, 0.25, 0.125, 0.0625], atol=0.06)


def test_games_start_with_one_to_noop_max_idle_frames():
    game, starts = AtariGame(settings(noop_max=3)), set()
    for seed in range(20):
        game.reset(seed=seed)
        starts.add(game.ale.getEpisodeFrameNumber())
    assert starts == {1, 2, 3}


def test_the_frame_limit_truncates_and_bootstraps():
    envs = make_envs(settings(max_frames=10, noop_max=0))
    envs.reset(0, 0)
    steps = [envs.step(np.array([0])) for _ in range(3)]
    assert [len(episodes) for _, episodes in steps] == [0, 0, 1]
    assert steps[-1][0].discounts[0] == 1


@pytest.mark.sampled(1)
@pytest.mark.parametrize("shaped", [True, False])
def test_clipping_and_lost_lives_change_what_is_learned_but_not_the_game(shaped):
    config = settings("SpaceInvaders", size=5, clip_rewards=shaped, terminal_on_life_loss=shaped)
    envs, bare, rng = make_envs(config), AtariGame(config), np.random.default_rng(0)
    envs.reset(0, 3)
    bare.reset(seed=3)
    raw, learned, discounts, episodes = [], [], [], []
    while not episodes:
        action = rng.integers(6)
        step, episodes = envs.step(np.array([action]))
        raw.append(bare.step(action)[1])
        learned.append(step.rewards[0])
        discounts.append(step.discounts[0])
    assert max(raw) > 1 and bare.ale.game_over()
    assert (episodes[0].score, episodes[0].length) == (sum(raw), len(raw))
    assert learned == ([float(reward > 0) for reward in raw] if shaped else raw)
    assert discounts.count(0) == (3 if shaped else 1)


def test_human_normalized_scores():
    assert human_normalized("pong", -20.7) == 0
    assert human_normalized("pong", 21) == pytest.approx(41.7 / 35.3)
    assert human_normalized("tetris", 5) is None
    assert [rom_name(rom) for rom in RANDOM_AND_HUMAN] == list(RANDOM_AND_HUMAN)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "sampler", "n_step"), [("Pong", Uniform, 1), ("Pong", Prioritized, 3), ("Breakout", Elite, 3)]
)
def test_every_sampled_stack_is_one_that_the_agent_acted_on(name, sampler, n_step):
    """Each step is stored with its own number as its action. Pong has no lives, so Breakout loses them."""
    envs = make_envs(settings(name, max_frames=400, sticky_actions=0.25), count=2)
    history, rng = History(envs.spaces, 2), np.random.default_rng(0)
    replay = Replay(
        (84, 84), np.uint8, capacity=150, sampler=sampler(), n_step=n_step, history=4, envs=2, seed=0
    )
    seen, place, first, lost, checked = [[], []], {}, set(), set(), set()

    def start(env):
        envs.reset(env, len(place) + env)
        history.start(env, envs.observations[env])
        replay.start(envs.observations[env], env=env)
        seen[env] = [history.stacks[env].copy()]

    start(0), start(1)
    for tick in range(250):
        numbers = 2 * tick + np.arange(2)
        step, episodes = envs.step(rng.integers(envs.spaces.actions, size=2))
        replay.extend(numbers, step)
        history.push(step.observations)
        for env, number in enumerate(numbers):
            place[number] = seen[env], len(seen[env]) - 1
            first |= {number} if len(seen[env]) == 1 else set()
            lost |= {number} if step.discounts[env] == 0 and not step.ends[env] else set()
            seen[env].append(history.stacks[env].copy())
        for episode in episodes:
            start(episode.env)
        if len(replay):
            batch = replay.sample(32)
            for number, stack, following in zip(
                batch.actions, batch.observations, batch.next_observations, strict=True
            ):
                stacks, index = place[number]
                assert np.array_equal(stack, stacks[index])
                assert np.array_equal(following, stacks[min(index + n_step, len(stacks) - 1)])
            assert not batch.discounts[np.isin(batch.actions, list(lost))].any()
            checked |= set(batch.actions)
    assert len(checked) > 450 and len(first & checked) >= 4
    assert bool(lost & checked) == (name == "Breakout")


@pytest.mark.parametrize("sampler", [Uniform, Prioritized, Elite])
def test_a_step_costs_at_most_7300_bytes(sampler):
    assert Replay.bytes_needed(Spaces((84, 84), "uint8", 6, history=4), 1, sampler()) <= 7300


def test_a_ram_id_is_given_its_route():
    with pytest.raises(ConfigError, match="kind: gym, id: ALE/Pong-ram-v5"):
        rom_name("Pong-ramNoFrameskip-v4")


def test_a_mode_and_a_difficulty_hold_in_every_game_as_in_the_emulators_own_environment():
    keys = {"mode": 4, "difficulty": 1}
    theirs = AleEnv("breakout", frameskip=1, repeat_action_probability=0.0, **keys)
    theirs.reset(seed=0)
    envs = make_envs(settings("Breakout", noop_max=0, **keys))
    for seed in (0, 1):
        envs.reset(0, seed)
        state = envs._games[0].ale.cloneState()
        assert (state.getCurrentMode(), state.getDifficulty()) == (4, 1)
        assert np.array_equal(envs.render(0)[0], theirs.ale.getScreenRGB())
    assert envs.summarize([1.0], [1]) == {}
    with pytest.raises(ConfigError, match=r"^env\.mode: Pong has no mode 7\. It has 0, 1\."):
        AtariGame(settings(mode=7))
