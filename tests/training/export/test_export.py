import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import pytest
from connect4_kit import DRAW, game, random_games
from run_kit import write_config

import rlrun
from rlrun.core.config.loader import load_sources
from rlrun.core.errors import InputError, RunError
from rlrun.engine.kind import kind_of
from rlrun.engine.storage.policy_file import write_policy
from rlrun.envs.atari.game import AtariGame
from rlrun.envs.gym.make import make_env
from rlrun.training import load_policy
from rlrun.training.export.api import export_policy
from rlrun.training.plan import make_plan

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"
OWN_CODE = """
import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from torch import nn

SPACES = {
    "bytes": Box(0, 200, (5,), np.uint8),
    "nested": Dict(
        a=Tuple([Discrete(3), Box(0, 9, (2, 2), np.uint8)]), b=Box(2, 4, (2,)), action_mask=MultiBinary(3)
    ),
    "mixed": Tuple([
        Box(np.array([1e9, -np.inf]), np.array([1e9 + 100, np.inf]), dtype=np.float64),
        Box(0, 2e-9, ()),
        Box(-9, 9, (3,), np.int32),
        Box(0, 9, (3,), np.uint16),
        Discrete(5, start=-2),
        MultiDiscrete([[2, 3], [4, 2]], start=[[0, 1], [-1, 5]]),
        MultiBinary(4),
    ]),
    "clash": Dict({"a.b": Discrete(2), "a": Dict(b=Discrete(2))}),
    "last": Box(0, 255, (38, 45, 3), np.uint8),
    "first": Box(0, 1, (2, 11, 8), bool),
}

class Sampled(gym.Env):
    action_space = Discrete(3, start=4)

    def __init__(self, name):
        self.observation_space = SPACES[name]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.step(4)[0], {}

    def step(self, action):
        seen = self.observation_space.sample()
        if isinstance(seen, dict) and "action_mask" in seen:
            seen["action_mask"][0] = 1
        return seen, 0.0, False, False, {}

def Own(shape):
    layers = [nn.ReLU(inplace=True), nn.Conv1d(shape[0], 3, 2), nn.BatchNorm1d(3), nn.Dropout(), nn.GELU()]
    return nn.Sequential(*layers)

class Branching(nn.Module):
    def __init__(self, shape):
        super().__init__()

    def forward(self, x):
        return x if x.sum() > 0 else -x

class BySize(Branching):
    def forward(self, x):
        return x / len(x)

class AcrossTheBatch(Branching):
    def forward(self, x):
        return x - x.mean(0)
"""


@pytest.fixture
def policy_file(tmp_path):
    """Writes a policy with every weight moved at random, so that no gain is 1 and no bias 0."""
    (tmp_path / "own.py").write_text(OWN_CODE)

    def write(*overrides, preset=None, space=None):
        task = ["env.id=own.py:Sampled", f"env.kwargs.name={space}"] if space else []
        given = [text.replace("own.py", str(tmp_path / "own.py")) for text in (*task, *overrides)]
        spec = make_plan(load_sources(preset or write_config(tmp_path), ["agent.backend=auto", *given])).spec
        rng = np.random.default_rng(0)
        weights = kind_of(spec).factory().q_function().weights()
        for array in (array for array in weights.values() if array.ndim):
            array += rng.normal(0, array.std() or 0.2, array.shape)
        write_policy(tmp_path / "policy.safetensors", spec, weights, 7)
        return tmp_path / "policy.safetensors"

    return write


def session(model):
    import onnxruntime  # Only after an export, which turns its usage reports off.

    return onnxruntime.InferenceSession(model)


def leaf(observation, name):
    for key in name.split(".")[1:]:
        observation = observation[int(key) if key.isdigit() else key]
    return observation


def declared(value):
    tensor = value.type.tensor_type
    shape = ", ".join(axis.dim_param or str(axis.dim_value) for axis in tensor.shape.dim)
    return f"{onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)}[{shape}]"


def assert_well_formed(done):
    model = onnx.load(done.path)
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 8, "opset 18 came with version 8, and onnxruntime 1.17 refuses 10"
    assert {each.name: declared(each) for each in model.graph.input} == done.inputs
    assert [declared(each) for each in model.graph.output] == [f"float32[batch, {done.actions}]"]
    for local in ("pkg.torch", 'File "', sys.prefix, str(Path(rlrun.__file__).parent)):
        assert local.encode() not in done.path.read_bytes()


def assert_same_values(source, observations=None):
    """Along an episode, given to onnxruntime as one batch and as a user would stack it."""
    done, policy = export_policy(source, source.with_suffix(".onnx")), load_policy(source)
    assert_well_formed(done)
    if observations is None:
        env = make_env(policy.config.env, policy._kind.code, training=False)
        observations = [env.reset(seed=3)[0], *(env.step(env.action_space.start)[0] for _ in range(5))]
    expected, history = [], policy.config.env.history
    for observation in observations:
        expected.append(policy.q_values(observation))
        policy.act(observation)
    rows = (np.arange(len(observations))[:, None] + np.arange(1 - history, 1)).clip(0)
    rows = rows if history > 1 else rows[:, 0]
    batch = {
        name: np.array([leaf(each, name) for each in observations], form.partition("[")[0])[rows]
        for name, form in done.inputs.items()
    }
    (found,) = session(done.path.read_bytes()).run(["q_values"], batch)
    assert np.ptp(expected, axis=0).max() > 1e-3, "the values ignore the observation, and so prove little"
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * max(1, np.abs(expected).max()))
    return done


DENSE_OPTIONS = ["agent.dueling=true", "agent.noisy=true", "agent.network.layer_norm=true"]


@pytest.mark.sampled(1)
# An export takes seconds, so each case covers a head, a network and a kind of observation at once.
@pytest.mark.parametrize(
    ("head", "network", "space", "history", "options"),
    [
        ("scalar", "kind: mlp, hidden: []", "bytes", 1, []),
        ("c51", "kind: mlp, hidden: [9, 8]", "mixed", 3, DENSE_OPTIONS),
        ("iqn", "kind: conv, hidden: [9, 8]", "first", 3, DENSE_OPTIONS),
        (
            "quantile",
            "kind: data_efficient, standardize: true, frame_differences: true",
            "last",
            2,
            DENSE_OPTIONS,
        ),
        ("scalar", "kind: impala, stages: [4, 3]", "first", 1, DENSE_OPTIONS),
        ("hl_gauss", "kind: conv, hidden: [9], conv_norm: true", "last", 2, DENSE_OPTIONS),
    ],
)
def test_heads_networks_and_observations(policy_file, head, network, space, history, options):
    agent = [f"agent.head.kind={head}", f"agent.network={{{network}}}", *options]
    assert_same_values(policy_file(*agent, "env.rescale=true", f"env.history={history}", space=space))


def test_the_file_says_how_to_use_it(policy_file):
    done = assert_same_values(policy_file("env.history=2", space="nested"))
    assert done.inputs == {
        "observation.a.0": "int64[batch, 2]",
        "observation.a.1": "uint8[batch, 2, 2, 2]",
        "observation.b": "float32[batch, 2, 2]",
    }
    facts = json.loads(onnx.load(done.path).metadata_props[0].value)
    assert (facts["first_action"], facts["step"], done.first_action, done.actions) == (4, 7, 4, 3)


@pytest.mark.slow
def test_standardised_atari_frames_that_are_nearly_all_one_colour(policy_file):
    source = policy_file(
        "agent.network={standardize: true, layer_norm: false, hidden: [16]}",
        "buffer.capacity=9999",
        preset="pong",
    )
    env = AtariGame(load_policy(source).config.env)
    frames = [env.reset(seed=0)[0].copy(), *(env.step(2)[0].copy() for _ in range(24))]
    nodes = onnx.load(assert_same_values(source, frames).path).graph.node
    # In onnxruntime 1.17 this operator loses digits on such frames, though in the latest it does not.
    assert "LayerNormalization" not in {node.op_type for node in nodes}


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("kind", "network"), [("minimax", "lines"), ("minimax", "mlp")])
def test_connect_four_with_wins_full_columns_and_the_last_cell(policy_file, kind, network):
    source = policy_file(f"agent.kind={kind}", f"agent.network.kind={network}", preset="connect4")
    games = [*random_games(40), game("121212"), game("11111"), game(DRAW[:-2]), game(DRAW[:-1])]
    assert_same_values(source, [each.observation(flat=network == "mlp") for each in games])


@pytest.mark.slow
def test_a_users_own_network_in_evaluation_mode(policy_file):
    source = policy_file("agent.network.kind=own.py:Own", "env.history=2", "agent.head.kind=iqn")
    assert_same_values(source)
    assert {path.name for path in source.parent.glob("policy.*")} == {"policy.safetensors", "policy.onnx"}


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [(), ("agent.backend=torch", "train.precision=bfloat16")])
def test_trained_by_the_compiled_learner_or_in_bfloat16(unbroken, tmp_path, monkeypatch, overrides):
    monkeypatch.setattr("rlrun.engine.factory.hardware.has_bfloat16", lambda device: True)
    run = unbroken(*overrides)
    done = export_policy(run, tmp_path / "a.onnx", "last")
    observation = gym.make("CartPole-v1").reset(seed=0)[0]
    (found,) = session(done.path).run(None, {"observation": observation[None]})
    assert found[0] == pytest.approx(load_policy(run, "last").q_values(observation), abs=1e-5)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("module", "error", "why"),
    [
        ("Branching", InputError, "cannot write this module"),
        ("BySize", InputError, "only one size of batch"),
        ("AcrossTheBatch", RunError, "differ from the policy"),
    ],
)
def test_a_network_that_onnx_cannot_match_leaves_the_old_file(policy_file, tmp_path, module, error, why):
    (tmp_path / "a.onnx").write_text("kept")
    with pytest.raises(error, match=why):
        export_policy(policy_file(f"agent.network.kind=own.py:{module}"), tmp_path / "a.onnx", force=True)
    assert (tmp_path / "a.onnx").read_text() == "kept"


@pytest.mark.slow
def test_two_inputs_of_one_name_are_refused(policy_file, tmp_path):
    with pytest.raises(InputError, match="one input name"):
        export_policy(policy_file(space="clash"), tmp_path / "a.onnx")


def test_without_the_extra_the_error_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        export_policy(FORMAT_1 / "compiled", tmp_path / "a.onnx")


@pytest.mark.slow
@pytest.mark.sampled(1)
@pytest.mark.parametrize(("space", "head"), [("nested", "c51"), ("bytes", "scalar")])
def test_a_policy_with_memory_plays_an_episode_by_passing_its_state_on(policy_file, space, head):
    source = policy_file("agent.memory.size=5", f"agent.head.kind={head}", space=space)
    done, policy = export_policy(source, source.with_suffix(".onnx")), load_policy(source)
    assert (done.inputs["state"], done.next_state) == ("float32[batch, 8]", "next_state")
    assert ("action_mask" in done.inputs) == (space == "nested")
    env, model = make_env(policy.config.env, policy._kind.code, training=False), session(done.path)
    observation, state = env.reset(seed=3)[0], np.zeros((1, 8), np.float32)
    for _ in range(8):
        inputs = {name: leaf(observation, name) for name in done.inputs if name.startswith("observation")}
        inputs |= {"action_mask": observation["action_mask"]} if space == "nested" else {}
        batch = {
            name: np.array([value], done.inputs[name].partition("[")[0]) for name, value in inputs.items()
        }
        values, state = model.run(["q_values", "next_state"], batch | {"state": state})
        np.testing.assert_allclose(values[0], policy.q_values(observation), atol=1e-4)
        observation = env.step(policy.act(observation))[0]
