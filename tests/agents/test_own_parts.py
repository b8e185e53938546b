"""A user's own parts: no fast path ignores them, they resume, and one that does not fit is refused."""

from collections import deque
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from agent_kit import TASK, assert_same, differ, logged, make_learner, random_batch
from run_kit import assert_same_run, record, small_run, stopped_run

from rlrun.agents.own_state import AgentParts
from rlrun.agents.parts import tagged
from rlrun.core.errors import ConfigError, RunError
from rlrun.training import check, export_policy, load_policy, resume, train

OWN = Path(__file__).with_name("own_parts.py")
AUTO = "agent.backend=auto"
TRAP = {
    "env": {
        "id": TASK,
        "kwargs": {
            "successors": [[1, 1, 1], [-1, -1, -1]],
            "rewards": [[0, 0, 0], [-1, -3, 0]],
            "legal": [[1, 1, 1], [1, 1, 0]],
        },
    },
    "buffer": {"n_step": 1},
    "agent": {"gamma": 0.5, "epsilon": 1, "lr": {"start": 0.02, "end": 0}, "target": {"every": 10}},
    "train": {"steps": 400, "warmup": 50, "batch_size": 16, "threads": 1},
    "eval": {"episodes": 1},
}
"""A task in which the untrained value of an illegal action lies above those of the legal ones."""


def batch():
    return random_batch(np.random.default_rng(0))


def gradients(**agent):
    learner = make_learner(**agent)
    learner.update(batch(), 0.0)
    return learner.gradients()


def test_a_subclass_with_ten_times_the_loss_has_ten_times_the_gradient():
    tenfold = {name: 10 * gradient for name, gradient in gradients().items()}
    assert_same(gradients(head={"kind": f"{OWN}:TenTimes"}), tenfold, 1e-5)


def test_an_overridden_target_is_used():
    plain, raised = make_learner(), make_learner(head={"kind": f"{OWN}:PlusOne"})
    rng = np.random.default_rng(0)
    targets = [learner.targets(learner.prepare_batch(batch()), rng)[0] for learner in (plain, raised)]
    torch.testing.assert_close(targets[1], targets[0] + 1)


def test_a_subclass_takes_the_keys_and_the_defaults_of_its_built_in():
    own = gradients(head={"kind": f"{OWN}:SameC51", "kwargs": {"atoms": 7}})
    assert_same(own, gradients(head={"kind": "c51", "atoms": 7}))


def test_a_forward_hook_fires_in_updates_and_in_acting():
    learner, sizes = make_learner(), []
    learner.online.trunk[0].register_forward_hook(lambda layer, inputs, output: sizes.append(len(output)))
    learner.update(batch(), 1e-3)
    learner.acting_values(np.zeros((1, 5), np.float32))
    assert sizes == [16, 16, 1]  # Double Q-learning's choice, the trained pass, and acting.


def test_a_replaced_parameter_is_used_and_trained():
    learner = make_learner()
    last = learner.online.action[-1]
    last.weight, last.bias = (torch.nn.Parameter(torch.zeros_like(each)) for each in (last.weight, last.bias))
    assert not learner.online.q_values(batch().observations).any()
    learner.update(batch(), 1e-2)
    assert last.weight.any() and last.bias.any()


@pytest.mark.parametrize(
    ("optimizer", "twin"),
    [
        ({"kind": "adam"}, lambda weights: torch.optim.Adam(weights, 0.01)),
        ({"kind": "adam", "betas": [0.5, 0.9]}, lambda weights: torch.optim.Adam(weights, 0.01, (0.5, 0.9))),
        (
            {"kind": "adamw", "weight_decay": 3},
            lambda weights: torch.optim.AdamW(weights, 0.01, weight_decay=3),
        ),
        ({"kind": "radam"}, lambda weights: torch.optim.RAdam(weights, 0.01)),
        ({"kind": "rmsprop", "centered": True}, lambda w: torch.optim.RMSprop(w, 0.01, centered=True)),
        ({"kind": "torch.optim:SGD", "kwargs": {"momentum": 0.9}}, lambda w: torch.optim.SGD(w, 0.01, 0.9)),
    ],
)
def test_an_optimizer_takes_the_steps_of_torchs_own(optimizer, twin):
    learner = make_learner(optimizer=optimizer)
    weights = {name: torch.tensor(value) for name, value in learner.online.weights().items()}
    reference = twin(list(weights.values()))
    for _ in range(3):
        learner.update(batch(), 0.01)
        for name, gradient in learner.gradients().items():
            weights[name].grad = torch.tensor(gradient)
        reference.step()
    assert_same(learner.online.weights(), {name: value.numpy() for name, value in weights.items()}, 1e-5)


def test_parts_with_weights_state_and_randomness_resume_exactly(tmp_path):
    keys = [
        AUTO,
        f"agent.backup.kind={OWN}:Jittery",
        f"agent.head.kind={OWN}:LearnedScale",
        "agent.optimizer={kind: rmsprop, momentum: 0.5}",
    ]
    whole = small_run(tmp_path / "whole", *keys)
    stopped_run(tmp_path / "parts", 170, *keys)
    resume(tmp_path / "parts")
    assert_same_run(tmp_path / "parts", whole.run_dir)
    assert logged(whole, "backup/step") == [70, 140, 210, 280, 300]
    assert logged(whole, "own/calls")[-1] == whole.updates
    assert load_policy(whole.run_dir, "last").weights()["head.scale"] != 1
    assert export_policy(whole.run_dir, tmp_path / "policy.onnx").max_difference < 1e-4


def test_a_callback_logs_saves_and_stops(tmp_path):
    result = small_run(tmp_path / "run", f"train.callbacks=[{OWN}:Diary]")
    assert (result.steps, result.backend, record(result.run_dir)["status"]) == (180, "compiled", "finished")
    assert logged(result, "callback/twice_lr") == [2 * lr for lr in logged(result, "train/lr")]
    assert logged(result, "callback/updates") == [result.updates]
    early, last = (load_policy(result.run_dir / f"at-{step}.safetensors").weights() for step in (100, 180))
    assert_same(last, load_policy(result.run_dir, "last").weights())
    assert differ(early, last)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "agent.backup.kind={}:NoCall",
            r"no method __call__. A backup is called as backup\(batch, next_values",
        ),
        ("agent.backup.kind={}:TooFewArguments", r"cannot take \(batch, next_values, target_values\)"),
        ("agent.backup.kind={}:OneTensor", "must give two tensors"),
        ("agent.backup.kind={}:ColumnOfRewards", r"the rewards must be float32 \[5\], not float32 \[5, 1\]"),
        ("agent.backup.kind={}:Jitery", "Did you mean Jittery"),
        ("agent.head.kind={}:NoCall", r"no method loss. A head has loss\(taken, target, fractions\)"),
        ("agent.head={{kind: {}:SameC51, kwargs: {{atoms: 1}}}}", "agent.head.kwargs.atoms"),
        ("agent.losses=[{}:MeanLoss]", r"the loss must be float32 \[5\], not float32 \[\]"),
        ("agent.losses=[{}:a_function]", "a_function is a function, but a part is a class"),
        ("agent.losses=[{}:Detached]", "has no gradient"),
        ("agent.losses=[{}:Broken]", r"own_parts.py, line \d+: AttributeError"),
        ("agent.losses=[{{weight: 2}}]", "kind: is missing"),
        ("agent.exploration.kind={}:FloatActions", "one whole number for each environment"),
        ("agent.exploration.kind={}:Forgetful", r"both state\(\) and load_state"),
        ("agent.exploration.kind={}:Unsavable", "a Generator cannot be saved"),
        ("agent.backup.kind={}:HalfSaved", "HalfSaved changes self.calls as"),
        ("agent.losses=[{}:LooseLayer]", "weights in self.layers of LooseLayer would be neither trained"),
        ("agent.losses=[{}:LateTeacher]", "makes the layers in self.teacher when it is first called"),
        ("agent.head.kind={}:Shifting", "Shifting.mean depends on something that a policy file does not"),
        ("agent.optimizer.kind={}:NoCall", "subclass of torch.optim.Optimizer"),
        ("agent.optimizer.kind=torch.optim:SDG", "Did you mean SGD"),
        ("agent.optimizer.kind=torch.optim:LBFGS", "needs no closure"),
        ("agent.optimizer={{kind: torch.optim:SGD, kwargs: {{momentum: -1}}}}", "Invalid momentum"),
        ("train.callbacks=[{}:Misspelt]", "on_eval would never be called"),
        ("train.callbacks=[{}:NoCall]", "no method that is ever called"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_before_the_run(tmp_path, override, message):
    with pytest.raises(ConfigError, match=message):
        small_run(tmp_path / "run", AUTO, override.format(OWN))
    assert not (tmp_path / "run").exists()


@pytest.mark.sampled(1)
@pytest.mark.parametrize("key", ["backup.kind={}:SavedCentered", "head.kind={}:BufferedShifting"])
def test_a_part_that_saves_what_it_changes_is_taken(caplog, key):
    check("cartpole", [f"agent.{key.format(OWN)}"])
    assert not [each for each in caplog.records if each.name.startswith("rlrun.engine.factory")]


def test_parts_without_a_state_resume_exactly(tmp_path):
    keys = [
        AUTO,
        "train.steps=130",
        f"agent.backup.kind={OWN}:Centered",
        f"agent.exploration.kind={OWN}:Undeclared",
        f"agent.losses=[{OWN}:Decay, {OWN}:MeanTeacher]",
    ]
    whole = small_run(tmp_path / "whole", *keys)
    stopped_run(tmp_path / "parts", 70, *keys)
    assert_same_run(resume(tmp_path / "parts").run_dir, whole.run_dir)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("results", "message"),
    [
        ("values.softmax(1), batch.rewards", "gives weight to illegal actions"),
        ("0 * values, batch.rewards + batch.discounts * values.amax(1)", "values of illegal actions"),
        ("0 * values, target(batch.next_observations).mean(1)", "values of illegal actions"),
        ("0 * values, target(batch.observations).amax(1)", "values of illegal actions"),
        ("0 * values, batch.rewards + (self.step > 200) * values.amax(1)", "values of illegal actions"),
        ("0 * values, legal_values(target(batch.observations), batch.masks).amax(1)", None),
        ("legal_values(values - values.amax(1, True), batch.next_masks).softmax(1), batch.rewards", None),
        ("legal_values(values, batch.next_masks).softmax(1), batch.rewards.clone().normal_()", None),
    ],
)
def test_a_backup_under_which_illegal_actions_count_is_refused(tmp_path, results, message):
    (tmp_path / "mine.py").write_text(
        "from rlrun.agents.backups import legal_values\n"
        "class Mine:\n"
        "    def set_step(self, step): self.step = step\n"
        f"    __call__ = lambda self, batch, values, target: ({results})"
    )
    with pytest.raises(ConfigError, match=message) if message else nullcontext():
        check(TRAP, [f"agent.backup.kind={tmp_path}/mine.py:Mine"])


def test_layers_that_a_part_has_gathered_are_not_lost_silently():
    class Averaged:
        def __init__(self):
            self.past = deque(maxlen=3)

    parts = AgentParts({"backup": (part := Averaged())}, 0)
    part.past.append(torch.nn.Linear(1, 1).requires_grad_(False))
    with pytest.raises(RunError, match=r"layers in self\.past as it runs"):
        AgentParts({"backup": Averaged()}, 0).load_state(parts.state())


def test_a_head_under_which_illegal_actions_count_is_refused():
    with pytest.raises(ConfigError, match="outputs of illegal actions"):
        check(TRAP, [f"agent.head.kind={OWN}:OwnMaximum"])


def test_the_tutorials_backup_reaches_its_fixed_point_on_a_masked_task(tmp_path):
    """The next state is worth 0.5 * -1 + 0.5 * mean(-1, -3), and a half of that counts."""
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
    (tmp_path / "sarsa.py").write_text(page.partition("# sarsa.py\n")[2].partition("```")[0])
    backup = f"agent.backup={{kind: {tmp_path}/sarsa.py:ExpectedSarsa, kwargs: {{epsilon: 0.5}}}}"
    policy = load_policy(train(TRAP, [backup], tmp_path / "run").run_dir, "last")
    np.testing.assert_allclose(policy.q_values(0), -0.75, atol=0.02)


@pytest.mark.filterwarnings("error")
def test_a_metric_may_be_a_tensor_with_gradients():
    torch.set_warn_always(True)
    try:
        assert tagged({"scale": torch.ones((), requires_grad=True)}, "head", "") == {"head/scale": 1.0}
    finally:
        torch.set_warn_always(False)


def test_a_loaded_head_is_told_the_rewards_scale():
    network = make_learner(head={"kind": f"{OWN}:ScaleAware"}).online
    network.load_weights(network.weights() | {"units.value_scale": np.array([100.0])})
    assert network.head.scale == 100
