"""`export_policy` writes an ONNX file, after checking it against the policy."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import InputError, RunError, needs_extra
from ...core.spaces.actions import FactoredActions, JointActions
from ...core.usercode.trust import trusting
from ...core.wording import size_text
from ...engine.control import ControlKind
from ...engine.kind import kind_of
from ...engine.policy import Policy
from ...engine.storage import files as storage
from ...engine.storage.outputs import check_output
from ...engine.storage.policy_file import StoredPolicy, read_policy
from ..conditions import under_conditions

if TYPE_CHECKING:
    from .observations import Arrays, Inputs

TOLERANCE = 1e-4
"""The difference allowed from the policy, as a share of the largest Q value or of the rewards' scale."""
_SAMPLES = 16
_LARGEST_FILE = 2_000_000_000
"""An ONNX file is a protocol buffer, which holds at most 2 GiB."""


@dataclass(frozen=True)
class Exported:
    """What `export_policy` wrote, and how to call it."""

    path: Path
    policy: Path
    step: int
    inputs: dict[str, str]
    """Each input's type and shape, by name."""
    output: str
    actions: int
    first_action: int
    """The environment's action for the first Q value."""
    bytes: int
    max_difference: float
    """The largest difference between onnxruntime's Q values and the policy's, on the sample inputs."""
    joint_actions: list[Any] | None = None
    """For an action space of several choices, the environment's action for each Q value."""
    next_state: str | None = None
    """With memory, the output that is the next step's input `state`. An episode starts with zeros."""
    action_labels: list[Any] | None = None
    """For a run on logs, the table's action for each Q value."""
    options: list[list[Any]] | None = None
    """For factored actions, the values of each choice's options, which the Q values have end to end."""
    action_outputs: dict[str, str] = field(default_factory=dict)
    """For factored or binned actions, the type and shape of each output that is an array of the action."""
    agents: list[dict[str, Any]] | None = None
    """For a team, by the number that the input `agent` takes: each one's `name`, `inputs` and `actions`."""


def export_policy(
    run: str | Path,
    path: str | Path,
    checkpoint: str = "best",
    *,
    use_edits: bool = False,
    trust: bool = False,
    force: bool = False,
) -> Exported:
    """Write a run folder's `best` or `last` policy, or a policy file, as one self-contained ONNX file.

    `use_edits` and `trust` are those of `load_policy`, and `force` replaces a file that exists.
    """
    path = Path(path)
    check_output(path, "export", [".onnx"], force)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime would report its use to its makers.
    with needs_extra("onnx", "export", "writing ONNX"):
        import onnx  # noqa: F401
        import onnxruntime
        import onnxscript  # noqa: F401 (torch's exporter imports it only once it is under way)
    from .actions import WithActions
    from .columns import as_columns, described, with_columns
    from .model import OUTPUT, to_onnx
    from .observations import Inputs
    from .plain import PlainExport
    from .recurrent import RecurrentExport
    from .team import TeamExport, TeamInputs, describe_agents, with_common_actions

    with trusting(trust):
        stored = under_conditions(read_policy(run, checkpoint), (), use_edits)
        kind = _exportable_kind(stored, run)
    interface = stored.spec.interface
    interface = with_common_actions(interface) if interface.team else interface
    network = kind.factory().torch_network(stored.step)  # Whichever learner trained it.
    network.load_weights(stored.weights)
    inputs = (TeamInputs if interface.team else Inputs)(interface, network.units)
    samples = _samples(kind, inputs)
    facts = {"env": stored.spec.config.env.id, "step": stored.step, "first_action": interface.first_action}
    codec = interface.action_codec
    tables: dict[str, Any] = {"joint_actions": codec.table()} if isinstance(codec, JointActions) else {}
    tables |= {"options": codec.table()} if isinstance(codec, FactoredActions) else {}
    labels = kind.labels(stored.findings)
    facts |= {"actions": labels.actions} if labels else {}
    if stored.spec.config.dqn.memory:
        form = RecurrentExport(network, interface, inputs, samples)
    else:
        form = PlainExport(network, kind, Policy(stored), inputs, samples)
    if interface.team:
        form = TeamExport(form, interface)
        tables["agents"] = describe_agents(interface, inputs)
    module, samples, acting = form.module, form.samples, None
    input_types, outputs = inputs.describe() | form.further_inputs, [OUTPUT, *form.further_outputs]
    if codec and (codec.choices or codec.bins):
        module = acting = WithActions(module, samples, interface.spaces, codec)
        samples = acting.samples
        input_types |= acting.inputs
        outputs += acting.outputs
    model = to_onnx(module, samples, outputs, {"rlrun": json.dumps(facts | tables)})
    if labels:
        model, samples = with_columns(model, labels), as_columns(samples, labels)
        input_types = described(samples)
    data = model.SerializeToString()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    difference = _verified(session, samples, form.expected(), network.units.value_scale)
    if acting:
        acting.verify(session)
    storage.write_bytes(path, data)
    return Exported(
        path,
        stored.path,
        stored.step,
        input_types,
        OUTPUT,
        interface.spaces.actions,
        interface.first_action,
        len(data),
        difference,
        next_state=next(iter(form.further_outputs), None),
        action_labels=labels.actions if labels else None,
        action_outputs=acting.outputs if acting else {},
        **tables,
    )


def _exportable_kind(stored: StoredPolicy, run: str | Path) -> ControlKind:
    if not isinstance(kind := kind_of(stored.spec), ControlKind):
        raise InputError(f"{run} {kind.why_no_policy}")
    if (size := sum(array.nbytes for array in stored.weights.values())) > _LARGEST_FILE:
        raise InputError(
            f"the weights take {size_text(size)}, and an ONNX file holds {size_text(_LARGEST_FILE)}."
        )
    return kind


def _samples(kind: ControlKind, inputs: "Inputs") -> "Arrays":
    rng = np.random.default_rng(0)
    own = kind.export_samples(_SAMPLES, rng)
    return inputs.samples(_SAMPLES, rng) if own is None else dict.fromkeys(inputs.describe(), own)


def _verified(session: Any, samples: "Arrays", outputs: list[np.ndarray], value_scale: float) -> float:
    """Return the largest difference from the policy, in a whole batch and in a batch of one."""
    expected = np.concatenate(outputs, 1)
    if not np.isfinite(expected).all():
        raise RunError("the policy's Q values are non-finite (NaN or infinity), so nothing was written.")
    batches = [samples, {name: array[:1] for name, array in samples.items()}]
    found = [np.concatenate(session.run(None, batch)[: len(outputs)], 1) for batch in batches]
    difference = float(np.max([np.abs(values - expected[: len(values)]).max() for values in found]))
    if not difference <= TOLERANCE * max(value_scale, np.abs(expected).max()):
        raise RunError(
            f"onnxruntime's Q values differ from the policy's by up to {difference:.3g}, so nothing was "
            "written. A network or head of your own must be deterministic, and treat each row of a batch "
            "by itself."
        )
    return difference
