"""Tries a user's head, backup, losses and optimizer one by one, and checks the shapes that they give."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.backups import Transitions, best_only, legal_values, require_legal, within_choices
from ...agents.exploration.base import random_action
from ...agents.heads import Head
from ...agents.learners.compiled.lending import OBSERVATIONS, Lender
from ...agents.learners.compiled.torch_parts import NeedsModule
from ...agents.learners.torch_learner import TorchLearner
from ...agents.networks.q_network import QNetwork
from ...agents.own_state import AgentParts, frozen_in, weights_in
from ...agents.parts import Parts, method_of
from ...agents.tensors import seeded_torch
from ...core.config.fields import UserPart
from ...core.config.schema import Config
from ...core.errors import ConfigError, RunError
from ...core.types import Batch, Sequences, Spaces
from ...core.usercode.code import UserCode
from .parts import BACKUP, HEAD, LOSS, OPTIMIZER
from .rehearsal import made_up_stacks, trying
from .torch_parts import build_head, build_network, build_torch_learner, build_torch_parts
from .unsaved import refuse_unsaved_state


def rehearse_learner(config: Config, code: UserCode, spaces: Spaces) -> None:
    learner, rng = build_torch_learner(config, code, spaces), np.random.default_rng(0)
    network, parts = learner.online, learner.parts
    Parts(parts).set_reward_scale(1.0)  # This also tells them the step, as a run does before it calls them.
    batch = made_up_batch(config, spaces, network, rng)
    with seeded_torch(rng, network.device):
        transitions = learner.prepare_batch(batch)
        trials = [
            (HEAD, "agent.head", network.head, partial(_try_head, learner, transitions)),
            (BACKUP, "agent.backup", parts["backup"], partial(_try_backup, learner, transitions)),
            *(
                (LOSS, f"agent.losses.{index}", loss, partial(_try_loss, learner, transitions, loss))
                for index, (_, loss) in enumerate(learner.losses.values())
            ),
        ]
        for role, key, part, trial in trials:
            frozen = _frozen_attributes(part)
            with trying(role, key):
                trial()
                refuse_unsaved_state(key, part, trial, config.train.device)
            _refuse_untrained_weights(key, part, learner)
            _refuse_late_layers(key, part, frozen)
        for step in (config.train.steps, 0):  # A term may be annealed in or out.
            with trying(BACKUP, "agent.backup"):
                _try_backup_with_masks(learner, transitions, step)
            with trying(HEAD, "agent.head"):
                _try_head_with_masks(learner, transitions, step)
        with trying(HEAD, "agent.head"):
            _refuse_another_policy(
                network, build_head(config, code, spaces, config.train.device), transitions
            )
    with trying(OPTIMIZER, "agent.optimizer"), torch.no_grad():
        learner.optimizer.step([torch.ones_like(each) for each in learner.parameters.values()], 1e-6)
        learner.load_state(learner.state())


def why_needs_module(config: Config, code: UserCode, spaces: Spaces) -> str | None:
    """Name the part that cannot run beside the compiled network, if there is one, and say why."""
    try:
        parts = build_torch_parts(config, code, spaces)
    except NeedsModule as error:
        return error.obstacle
    if isinstance(config.dqn.backup, UserPart):
        network, rng = build_network(config, code, spaces), np.random.default_rng(0)
        batch = made_up_batch(config, spaces, network, rng)
        values = torch.zeros(len(batch.ids), network.actions)

        def back_up(lent: Transitions) -> None:
            before = {name: getattr(lent, name).clone() for name in OBSERVATIONS}
            parts.backup(lent, values, network.values)
            for name, old in before.items():  # The lender misses a change through `data` or NumPy.
                if not torch.equal(getattr(lent, name), old):
                    raise NeedsModule(f"a part that changes batch.{name} in place")

        try:
            with AgentParts({"backup": parts.backup}, 0).randomness, torch.no_grad():
                lender = Lender(batch, spaces, network.inputs)
                lender.lend(back_up)
        except NeedsModule as error:
            return error.obstacle
        except Exception:  # The rehearsal explains a part's own faults.
            return None
    return None


def made_up_batch(config: Config, spaces: Spaces, network: QNetwork, rng: np.random.Generator) -> Batch:
    """Return a small batch of the kind that the run's learner gets."""
    # A batch as long as another axis would hide a transposed result.
    size = min({5, 6, 7, 8} - {network.actions, network.head.atoms, len(spaces.choices)})
    masks = np.ones((size, network.actions), bool) if spaces.masked else None
    rewards, ones = rng.random(size, np.float32), np.ones(size, np.float32)
    stacks, next_stacks = made_up_stacks(spaces, size, rng), made_up_stacks(spaces, size, rng)
    actions = np.stack([random_action(spaces, None, rng) for _ in range(size)])
    batch = Batch(np.arange(size), stacks, actions, rewards, 0.9 * ones, next_stacks, ones, masks, masks)
    if config.buffer.dataset:
        batch = batch._replace(recorded=np.ones(size, bool))
    if memory := config.dqn.memory_size:
        batch = _as_one_sequence(batch, memory + network.actions)
    return batch


def _as_one_sequence(batch: Batch, state_size: int) -> Batch:
    size, rows = len(batch.ids), np.concatenate([batch.observations, batch.next_observations[:1]])
    sequences = Sequences(
        lengths=np.array([[0, size, 1]]),
        states=np.zeros((1, state_size), np.float32),
        taken=np.concatenate([batch.actions, batch.actions[:1]]),
        spans=np.ones(size, np.int64),
    )
    return batch._replace(observations=rows, next_observations=rows[:0], sequences=sequences)


def _try_head(learner: TorchLearner, batch: Transitions) -> None:
    network, head, size = learner.online, learner.online.head, len(batch.actions)
    taus = head.fractions(size, np.random.default_rng(0))
    outputs = network(batch.observations, taus)
    _expect(head.mean(outputs), (size, network.actions), "mean() of [batch, actions, atoms]")
    _expect(head.mean(outputs[:, 0]), (size,), "mean() of [batch, atoms]")
    policy = torch.full((size, network.actions), 1 / network.actions, device=network.device)
    target = head.target_with_mean(batch.rewards, outputs.detach(), policy, batch.rewards, batch.discounts)
    losses, errors = _pair(head.loss(outputs[:, 0], target, taus), "loss()")
    _expect_loss(losses, size)
    _expect(errors, (size,), "the errors")
    if len(head.statistics(batch.rewards)) != len(head.statistic_names):
        raise RunError("statistics() must give one scalar for each of statistic_names")
    if batch.choices:
        spread = torch.randn(outputs.shape, device=network.device)
        if not torch.allclose(head.mean(spread.mean(1)), head.mean(spread).mean(1), atol=1e-4):
            raise RunError(
                "a factored action's outputs are the mean of its options', so mean() must be linear"
            )


def _call_backup(learner: TorchLearner, batch: Transitions, next_values: Tensor) -> tuple[Any, Any]:
    backup = learner.parts["backup"]
    with torch.set_grad_enabled(isinstance(backup, nn.Module)):  # As in an update.
        return _pair(backup(batch, next_values, learner.target.values), "it")


def _try_backup(learner: TorchLearner, batch: Transitions) -> None:
    size, next_values = len(batch.actions), learner.online.values(batch.next_observations).detach()
    policy, rewards = _call_backup(learner, batch, next_values)
    _expect(policy, (size, learner.online.actions), "the weights")
    _expect(rewards, (size,), "the rewards")
    shares = within_choices(lambda own: own.sum(-1, keepdim=True), policy, batch.choices)
    if batch.choices and not torch.allclose(shares, shares[:, :1], rtol=1e-4):
        raise RunError("with factored actions, the weights of each of batch.choices must have the same sum")


def _try_loss(learner: TorchLearner, batch: Transitions, loss: Any) -> None:
    _expect_loss(loss(batch, learner.online.values(batch.observations), learner.online), len(batch.actions))


def _without_best(values: Tensor, choices: tuple[int, ...]) -> Tensor:
    """Return masks that forbid each state's best action, or each choice's best option if it has another."""
    return within_choices(lambda own: (best_only(own) == 0) | (own.shape[-1] == 1), values, choices)


def _shifted(values: Tensor, masks: Tensor, shift: float) -> Tensor:
    """Move the illegal actions' values to `shift` from the best legal one."""
    return torch.where(masks, values, legal_values(values, masks).amax(1, keepdim=True) + shift)


def _depends_on_shift(
    part: Any, device: torch.device, step: int, call: Callable[[float], tuple[Tensor, ...]]
) -> bool:
    """Whether a part's results change with the argument of `call`, from the same state and random numbers."""
    parts = AgentParts({"part": part}, 0)

    def results(shift: float) -> tuple[Tensor, ...]:
        saved = deepcopy(parts.state())
        with AgentParts({"part": part}, 0).randomness:
            Parts({"part": part}).set_step(step)
            found = tuple(each.detach().clone() for each in call(shift))
        parts.load_state(saved, str(device))
        return found

    def agree(first: tuple[Tensor, ...], second: tuple[Tensor, ...]) -> bool:
        return all(map(partial(torch.allclose, rtol=1e-3, atol=1e-4), first, second))

    results(-0.2)  # This fills its caches.
    low, again, high = results(-0.2), results(-0.2), results(0.2)
    return agree(low, again) and not agree(low, high)


def _try_backup_with_masks(learner: TorchLearner, batch: Transitions, step: int) -> None:
    """Refuse a backup under which an illegal action counts, by its weight or by its value."""
    if batch.next_masks is None or learner.online.actions == 1:
        return
    backup, next_values = learner.parts["backup"], learner.online.values(batch.next_observations).detach()
    masks = _without_best(next_values, batch.choices)
    present_masks = _without_best(torch.ones_like(next_values).scatter(1, batch.options, 0), batch.choices)
    masked = batch._replace(masks=present_masks, next_masks=masks)

    def call(shift: float) -> tuple[Tensor, Tensor]:
        def target_values(observations: Tensor) -> Tensor:
            values = learner.target.values(observations)
            if observations is batch.observations:
                return _shifted(values, present_masks, shift)
            return _shifted(values, masks, shift) if observations is batch.next_observations else values

        with torch.no_grad():
            policy, rewards = backup(masked, _shifted(next_values, masks, shift), target_values)
        require_legal(backup, policy, masks)
        return policy, rewards

    if _depends_on_shift(backup, learner.online.device, step, call):
        raise RunError(
            f"{type(backup).__name__} depends on the values of illegal actions, which are never trained. "
            "Leave out those that batch.next_masks forbids, or batch.masks for batch.observations"
        )


def _try_head_with_masks(learner: TorchLearner, batch: Transitions, step: int) -> None:
    """Refuse a head whose target reads the outputs of illegal actions."""
    if batch.next_masks is None or learner.online.actions == 1:
        return
    head = learner.target.head
    outputs = learner.target(batch.next_observations, head.fractions(len(batch.actions), None))
    masks = _without_best(head.mean(outputs), batch.choices)
    policy, slope = masks / masks.sum(1, keepdim=True), torch.linspace(1, 2, outputs.shape[2]).to(outputs)

    def call(shift: float) -> tuple[Tensor]:
        moved = torch.where(masks.unsqueeze(2), outputs, outputs + shift * slope)
        return (head.target_with_mean(batch.rewards, moved, policy, batch.rewards, batch.discounts),)

    if _depends_on_shift(head, learner.online.device, step, call):
        raise RunError(
            f"{type(head).__name__}.target depends on the outputs of illegal actions, which are never "
            "trained. Weigh next_outputs by policy"
        )


def _refuse_untrained_weights(key: str, part: Any, learner: TorchLearner) -> None:
    """Name the weights that the learner does not know. A part with a `state` may train its own."""
    trained = {id(each) for each in learner.parameters.values()}
    untrained = [
        f"self.{name}"
        for name, value in getattr(part, "__dict__", {}).items()
        if any(each.requires_grad and id(each) not in trained for each in weights_in(value))
    ]
    if untrained and not method_of(part, "state"):
        raise ConfigError(
            f"{key}.kind",
            f"the weights in {' and '.join(untrained)} of {type(part).__name__} would be neither trained nor "
            "saved. Subclass torch.nn.Module, and keep layers as its attributes or in a ModuleList. To "
            "freeze them, call requires_grad_(False).",
        )


def _frozen_attributes(part: Any) -> set[str]:
    attributes = getattr(part, "__dict__", {})
    if isinstance(part, nn.Module):  # torch keeps a module's layers in a table of their own.
        attributes = {name: value for name, value in attributes.items() if name != "_modules"}
        attributes |= dict(part.named_children())
    return {f"self.{name}" for name, value in attributes.items() if frozen_in(value)}


def _refuse_late_layers(key: str, part: Any, prepared: set[str]) -> None:
    """Name the frozen layers that a call has made, since a resumed part has none to load the weights into."""
    if (late := sorted(_frozen_attributes(part) - prepared)) and not method_of(part, "state"):
        raise ConfigError(
            f"{key}.kind",
            f"{type(part).__name__} makes the layers in {' and '.join(late)} when it is first called, so a "
            "resumed run would lose their weights. Make them in prepare(context).",
        )


def _refuse_another_policy(network: QNetwork, loaded: Head, batch: Transitions) -> None:
    """Compare the tried head with a new one that has only what a policy file holds of it."""
    head = network.head
    if isinstance(head, nn.Module) and isinstance(loaded, nn.Module):
        loaded.to(network.device).load_state_dict(head.state_dict())
    Parts({"head": loaded}).set_reward_scale(1.0)
    outputs = network(batch.observations, head.fractions(len(batch.actions), None))
    values = head.mean(outputs)
    if not torch.allclose(head.mean(outputs[1:]), values[1:], rtol=1e-3, atol=1e-4):
        raise ConfigError(
            "agent.head.kind",
            f"{type(head).__name__}.mean draws random numbers or mixes the rows of a batch, as dropout and "
            "batch norm do, so a state would have no fixed Q values. Do that in loss or target, or in an "
            "exploration.",
        )
    if not torch.equal(values, loaded.mean(outputs)):
        raise ConfigError(
            "agent.head.kind",
            f"{type(head).__name__}.mean depends on something that a policy file does not hold, so a loaded "
            "policy would give other Q values. Subclass torch.nn.Module, and keep it with register_buffer.",
        )


def _pair(found: Any, source: str) -> tuple[Any, Any]:
    if not isinstance(found, tuple | list) or len(found) != 2:
        raise RunError(f"{source} must give two tensors, not {_described(found)}")
    return found[0], found[1]


def _expect(found: Any, shape: tuple[int, ...], what: str) -> None:
    if not isinstance(found, Tensor) or found.shape != shape or found.dtype != torch.float32:
        raise RunError(
            f"for a batch of {shape[0]}, {what} must be float32 {list(shape)}, not {_described(found)}"
        )


def _expect_loss(found: Any, size: int) -> None:
    _expect(found, (size,), "the loss")
    if not found.requires_grad:
        raise RunError("the loss has no gradient, so it would train nothing")


def _described(found: Any) -> str:
    if isinstance(found, Tensor):
        return f"{str(found.dtype).removeprefix('torch.')} {list(found.shape)}"
    return "None" if found is None else f"a {type(found).__name__}"
