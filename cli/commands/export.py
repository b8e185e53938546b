"""`rl export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.wording import clipped, size_text
from ..options import Checkpoint, Debug, Force, Json, Stored, Trust, UseEdits, WhichPolicy
from ..terminal.output import command
from ..terminal.signals import interrupt_on_signal


def _agent_lines(agents: list[dict[str, Any]] | None) -> list[str]:
    if not agents:
        return []
    numbered = ", ".join(f"{number} for {agent['name']}" for number, agent in enumerate(agents))
    return [f"        agent is {clipped(numbered, 200)}. The metadata has each one's actions."]


def export(
    run: Stored,
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    checkpoint: WhichPolicy = Checkpoint.best,
    trust: Trust = False,
    force: Force = False,
    use_edits: UseEdits = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Write a policy as ONNX, from the observation to the Q values."""
    with command(json, debug, trust) as output, interrupt_on_signal():
        from ...training import export_policy

        done = export_policy(run, file, checkpoint.value, use_edits=use_edits, force=force)
        tables = {"options": done.options, "joint_actions": done.joint_actions, "actions": done.action_labels}
        orders = (f"in the order of its metadata's {name}" for name, table in tables.items() if table)
        order = next(orders, f"from action {done.first_action} on")
        state = f"Output: {done.next_state}, the next step's state. Start each episode with zeros."
        output.result(
            asdict(done),
            f"Wrote {done.path} ({size_text(done.bytes)}) from {done.policy}, of step {done.step:,}.",
            *(f"Input:  {name} {form}" for name, form in done.inputs.items()),
            *_agent_lines(done.agents),
            f"Output: {done.output} float32[batch, {done.actions}], {order}",
            *([state] if done.next_state else []),
            *(f"Output: {name} {form}, as the task takes it" for name, form in done.action_outputs.items()),
            f"On sample inputs, onnxruntime's Q values are within {done.max_difference:.1e} of the policy's.",
        )
