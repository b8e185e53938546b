"""The `agent.network` section: the layers between an observation and the head."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from .fields import FOLLOWS_ACTIONS, USER_CODE, AnyCase, Count, Flag, Follows, Kwargs, Mark, Section

Widths = Annotated[list[Count], Field(max_length=64)]
Hidden = Annotated[Widths, Mark.SETTING, Mark.COMPILED, Follows("agent.network.kind"), FOLLOWS_ACTIONS]


class _Network(Section):
    layer_norm: Annotated[Flag, Mark.SETTING, Mark.COMPILED] = False
    """Normalise each hidden dense layer before its ReLU."""


class MlpNetwork(_Network):
    kind: Annotated[Literal["mlp"], Mark.COMPILED] = "mlp"
    """Dense layers on the flattened observation. The default, except for images."""
    hidden: Hidden = Field(default_factory=lambda: [64, 64])
    """The widths of the hidden layers."""


class ConvLayer(Section):
    channels: Annotated[Count, Mark.SETTING, Mark.COMPILED]
    """The number of output channels."""
    kernel: Annotated[Count, Mark.SETTING, Mark.COMPILED] = 3
    """The side of the square kernel. There is no padding."""
    stride: Annotated[Count, Mark.SETTING, Mark.COMPILED] = 1
    """The step between two positions of the kernel."""


class ImageNetwork(_Network):
    if TYPE_CHECKING:
        kind: Any

    channels: Annotated[Literal["auto", "first", "last"], AnyCase, Mark.SETTING, Mark.COMPILED] = "auto"
    """Where a 3-D observation has its channels. `auto` takes the shorter end, or the last if they tie."""
    conv_norm: Annotated[Flag, Mark.SETTING, Mark.COMPILED] = False
    """Normalise each convolution's channels, at each place, before its ReLU."""
    standardize: Annotated[Flag, Mark.SETTING, Mark.COMPILED] = False
    """Bring each input to mean 0 and variance 1, so that small objects stand out from a plain background."""
    frame_differences: Annotated[Flag, Mark.SETTING, Mark.COMPILED] = False
    """Replace each older frame of `env.history` by its change to the next, so that what moves stands out."""
    hidden: Hidden = Field(default_factory=lambda: [256])
    """The widths of the dense layers."""


class ConvNetwork(ImageNetwork):
    kind: Annotated[Literal["conv"], Mark.COMPILED] = "conv"
    """Convolutions, then dense layers. The default for images."""
    layers: Annotated[
        Annotated[list[ConvLayer], Field(min_length=1, max_length=64)] | None, Mark.SETTING, Mark.COMPILED
    ] = None
    """The convolutions, each with the keys below. `null` chooses them by the image's size."""


class NatureNetwork(ImageNetwork):
    kind: Annotated[Literal["nature"], Mark.COMPILED] = "nature"
    """The three convolutions of Mnih et al. 2015. The default for Atari."""
    hidden: Hidden = Field(default_factory=lambda: [512])
    """The widths of the dense layers."""


class DataEfficientNetwork(ImageNetwork):
    kind: Annotated[Literal["data_efficient"], Mark.COMPILED] = "data_efficient"
    """The two 5x5 convolutions with stride 5 of van Hasselt et al. 2019."""


class ImpalaNetwork(ImageNetwork):
    kind: Literal["impala"] = "impala"
    """The residual network of Espeholt et al. 2018."""
    stages: Annotated[Widths, Field(min_length=1), Mark.SETTING] = Field(default_factory=lambda: [16, 32, 32])
    """The channels of each stage. A stage halves the image's sides."""


class KindNetwork(_Network):
    """The base of a network that a kind of environment brings. `kinds.py` lists them."""

    ENCODER: ClassVar[str]
    """Its torch encoder, as `module:Class`, which is built as `Class(section, spaces, rng)`."""

    if TYPE_CHECKING:
        kind: Any
        hidden: list[int] = Field(default_factory=list)

    @abstractmethod
    def encoder_size(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the encoder's outputs and its parameters, for observations of this shape."""


class CustomNetwork(_Network):
    kind: str = USER_CODE
    """Your own torch module, from observations to features."""
    kwargs: Annotated[Kwargs, Mark.SETTING] = Field(default_factory=dict)
    """Keyword arguments for the module's constructor, which first takes the shape of one input."""
    hidden: Hidden = Field(default_factory=lambda: [64])
    """The widths of the dense layers that follow it."""


GeneralNetwork = MlpNetwork | ConvNetwork | NatureNetwork | DataEfficientNetwork | ImpalaNetwork
NetworkConfig = GeneralNetwork | KindNetwork | CustomNetwork
