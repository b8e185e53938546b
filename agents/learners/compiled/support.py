"""Which configs the compiled learner takes. Whatever is not marked for it goes to the torch learner."""

from numba.core import config

from ....core.config.agent import DqnSection
from ....core.config.fields import Mark, Section, shown
from ....core.config.keys import all_keys
from ....core.config.network import ImageNetwork
from ....core.kernels.program import can_draw
from ....core.types import Spaces

SUPPORTED = {key.section for key in all_keys() if key.dotted.endswith(".kind") and key.has(Mark.COMPILED)}
"""The kinds of section that the kernels implement."""


def why_not_compiled(agent: DqnSection, spaces: Spaces | None = None) -> str | None:
    """Return the setting that needs the torch learner, if there is one."""
    if config.DISABLE_JIT:  # pyright: ignore[reportAttributeAccessIssue]
        return "NUMBA_DISABLE_JIT"
    if not can_draw():
        return "this version of NumPy"
    if spaces and spaces.segments and isinstance(agent.network, ImageNetwork):
        return f"agent.network.kind: {agent.network.kind} on a Dict or Tuple"
    return _obstacle(agent, "agent")


def has_kernels(agent: DqnSection) -> bool:
    """Whether the head, the backup and the losses are all kernels, so that none of them runs in torch."""
    return type(agent.head) in SUPPORTED and type(agent.backup) in SUPPORTED and not agent.losses


def _obstacle(section: Section, prefix: str) -> str | None:
    fields = type(section).model_fields
    if "kind" in fields and Mark.ANY_LEARNER in fields["kind"].metadata:  # It runs in torch on the outputs.
        return None
    if "kind" in fields and type(section) not in SUPPORTED:
        return f"{prefix}.kind: {dict(section)['kind']}"
    for key, value in section:
        marks = fields[key].metadata
        is_off = Mark.TORCH in marks and value == fields[key].get_default(call_default_factory=True)
        if Mark.COMPILED in marks:
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, Section) and (obstacle := _obstacle(inner, f"{prefix}.{key}")):
                    return obstacle
        elif not (Mark.ANY_LEARNER in marks or is_off):
            return f"{prefix}.{key}" + ("" if isinstance(value, list | Section) else f": {shown(value)}")
    return None
