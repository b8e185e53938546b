"""The `agent.network` section of Connect Four. It stands apart, since the `agent` section imports it."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...core.config.fields import Count, Follows, Mark
from ...core.config.network import KindNetwork, Widths


class LinesNetwork(KindNetwork):
    kind: Literal["lines"] = "lines"
    """For Connect Four, and its default: a table of the patterns in each line of four, then dense layers."""
    features: Annotated[Count, Field(le=1024), Mark.SETTING] = 16
    """The number of features that the table gives each cell of the board."""
    hidden: Annotated[Widths, Mark.SETTING, Follows("agent.network.kind")] = Field(
        default_factory=lambda: [128, 64]
    )
    """The widths of the dense layers."""

    ENCODER: ClassVar[str] = "rlrun.envs.connect4.ntuple:LinesEncoder"
    RESTRICTION: ClassVar[str | None] = "lines reads a Connect Four board. Use mlp or conv."

    def encoder_size(self, shape: tuple[int, ...]) -> tuple[int, int]:
        table_rows = 16 * 4**4  # Directions, places in a line, and its patterns.
        return math.prod(shape[1:]) * self.features, table_rows * self.features
