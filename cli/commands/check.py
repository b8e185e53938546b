"""`rl check`."""

from dataclasses import asdict

from ...core.wording import size_text
from ..options import ConfigArgument, Debug, Json, Overrides, Trust
from ..terminal.output import command


def check(
    config: ConfigArgument,
    overrides: Overrides = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Validate a config, print it resolved, and report what a brief random play of its task finds."""
    with command(json, debug, trust) as output:
        from ... import training

        found = training.check(config, overrides or [])
        actions = f"{found.actions or 'a value in [0, 1]'}"
        actions += f" options of {len(found.choices)} choices" if found.choices else ""
        actions += ", with masks" if found.masked else ""
        parts = ", ".join(f"{part} {size_text(size)}" for part, size in found.memory.items())
        caveat = " That assumes that pictures compress to a tenth." if found.assumes_compression else ""
        output.result(
            {name: value for name, value in asdict(found).items() if name != "yaml"},
            found.yaml,
            f"# Input: {found.observation}. Actions: {actions}.",
            f"# Learner: {found.backend} ({found.backend_reason}), {found.parameters:,} parameters.",
            f"# Memory: {size_text(found.memory_bytes)} ({parts}).{caveat}",
            *(f"# {line}" for line in (found.survey.describe() if found.survey else [])),
        )
