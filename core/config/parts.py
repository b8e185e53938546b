"""The sections of the agent's exchangeable parts: head, backup, further losses, exploration and optimizer."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from .fields import (
    USER_CODE,
    AnyCase,
    Count,
    Flag,
    Follows,
    Fraction,
    Mark,
    NonNegative,
    PartSection,
    Positive,
    Real,
    Tree,
    UserPart,
)
from .schedule import Scheduled


class _Head(PartSection):
    DISTRIBUTIONAL: ClassVar[bool] = False
    """Whether its target is a whole distribution, which a Q(lambda) return cannot supply."""


class ScalarHead(_Head):
    kind: Annotated[Literal["scalar"], Mark.COMPILED] = "scalar"
    """One value for each action."""
    loss: Annotated[Literal["huber", "squared"], AnyCase, Mark.SETTING, Mark.COMPILED] = "huber"
    """`squared` is half the squared error, and `huber` is that loss made linear beyond an error of 1."""

    CLASS = "rlrun.agents.heads:Scalar"


class SupportHead(_Head):
    """The base of the heads that give a probability to each of a fixed set of returns."""

    if TYPE_CHECKING:
        kind: Any
        atoms: int

    v_min: Annotated[Real | None, Mark.SETTING, Mark.COMPILED, Follows("agent.gamma")] = None
    """The lowest return. With both ends `null`, [the support](agents.md#the-support) follows the returns."""
    v_max: Annotated[Real | None, Mark.SETTING, Mark.COMPILED, Follows("agent.gamma")] = None
    """The highest return. A run stops if its returns leave a support that you gave."""
    clip_returns: Annotated[Flag, Mark.SETTING, Mark.RETUNABLE, Mark.COMPILED] = False
    """Cut off the returns outside the support, as C51 does on Atari, and neither widen it nor stop."""

    @property
    def is_given(self) -> bool:
        """Whether the config sets an end of the support."""
        return self.v_min is not None or self.v_max is not None


class C51Head(SupportHead):
    kind: Annotated[Literal["c51"], Mark.COMPILED] = "c51"
    """A categorical distribution of returns."""
    atoms: Annotated[Count, Field(ge=2, le=4096), Mark.SETTING, Mark.COMPILED] = 101
    """The number of evenly spaced returns that each get a probability."""

    CLASS = "rlrun.agents.heads:C51"
    DISTRIBUTIONAL = True


class HlGaussHead(SupportHead):
    kind: Annotated[Literal["hl_gauss"], Mark.COMPILED] = "hl_gauss"
    """Regression as classification: each value is learned as the mean of a histogram (HL-Gauss)."""
    atoms: Annotated[Count, Field(ge=2, le=4096), Mark.SETTING, Mark.COMPILED] = 51
    """The number of equal bins between `v_min` and `v_max`."""
    sigma: Annotated[Positive, Field(ge=0.01, le=100), Mark.SETTING, Mark.COMPILED] = 0.75
    """The standard deviation of the target's Gaussian, in bin widths."""

    CLASS = "rlrun.agents.heads:HlGauss"


class QuantileHead(_Head):
    kind: Annotated[Literal["quantile"], Mark.COMPILED] = "quantile"
    """Fixed quantiles of the return (QR-DQN)."""
    quantiles: Annotated[Count, Field(le=1024), Mark.SETTING, Mark.COMPILED] = 32
    """The number of quantiles for each action."""
    kappa: Annotated[NonNegative, Mark.SETTING, Mark.COMPILED] = 1.0
    """The Huber threshold. 0 gives the plain quantile loss."""

    CLASS = "rlrun.agents.heads:Quantile"
    DISTRIBUTIONAL = True


class IqnHead(_Head):
    kind: Literal["iqn"] = "iqn"
    """The quantile function of the return, at sampled quantile levels (IQN)."""
    samples: Annotated[Count, Field(le=1024), Mark.SETTING] = 8
    """The number of levels (taus) drawn for each transition, and again for its target."""
    quantiles: Annotated[Count, Field(le=1024), Mark.SETTING] = 32
    """The number of evenly spaced levels over which a Q value is averaged when acting."""
    embedding: Annotated[Count, Field(le=1024), Mark.SETTING] = 64
    """The number of cosines that encode a level."""
    kappa: Annotated[NonNegative, Mark.SETTING] = 1.0
    """The Huber threshold. 0 gives the plain quantile loss."""

    CLASS = "rlrun.agents.heads:Iqn"
    DISTRIBUTIONAL = True


class CustomHead(_Head, UserPart):
    kind: Annotated[str, Mark.ANY_LEARNER] = USER_CODE
    """Your own head: see [your own variant](variants.md#a-head)."""
    loss: Annotated[Literal["huber", "squared"], AnyCase, Mark.SETTING] = "huber"
    """The loss of a subclass of `Scalar`, unless `kwargs` name another. Other heads do not read it."""


HeadConfig = ScalarHead | C51Head | QuantileHead | IqnHead | HlGaussHead | CustomHead


class GreedyBackup(PartSection):
    kind: Annotated[Literal["greedy"], Mark.COMPILED] = "greedy"
    """Bootstrap from the best legal action."""

    CLASS = "rlrun.agents.backups:Greedy"


_PAPER_TEMPERATURE, _PAPER_CLIP = 0.03, -1.0


class SoftBackup(PartSection):
    kind: Annotated[Literal["soft"], Mark.COMPILED] = "soft"
    """Munchausen DQN: bootstrap from a softmax policy, and add its log to the reward."""
    temperature: Annotated[Annotated[Positive, Field(ge=1e-6)] | None, Mark.SETTING, Mark.COMPILED] = None
    """The softmax policy's temperature, in the task's units. `null` is 0.03 times the rewards' scale."""
    alpha: Annotated[Fraction, Mark.SETTING, Mark.COMPILED] = 0.9
    """The scale of the reward bonus. 0 is soft DQN."""
    clip: Annotated[Annotated[Real, Field(le=0)] | None, Mark.SETTING, Mark.COMPILED] = None
    """The floor of temperature * log(probability) in the bonus. `null` is -1 times the rewards' scale."""

    CLASS = "rlrun.agents.backups:Soft"

    def scaled(self, scale: float) -> tuple[float, float, float]:
        """Return temperature, alpha and clip for rewards that are divided by `scale`.

        The user's settings are in the task's units. The paper's defaults already suit the scaled rewards.
        """
        temperature = _PAPER_TEMPERATURE if self.temperature is None else self.temperature / scale
        return temperature, float(self.alpha), _PAPER_CLIP if self.clip is None else self.clip / scale


class CustomBackup(UserPart):
    kind: Annotated[str, Mark.ANY_LEARNER] = USER_CODE
    """Your own backup: see [your own variant](variants.md#a-backup)."""


BackupConfig = GreedyBackup | SoftBackup | CustomBackup


class _Loss(PartSection):
    weight: Annotated[Real, Mark.SETTING] = 1.0
    """The factor by which the loss's mean is multiplied before it is added."""

    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"": {"type": "string"}}


class CqlLoss(_Loss):
    kind: Annotated[Literal["cql"], Mark.ANY_LEARNER] = "cql"
    """Conservative Q-learning: lowers the values of the actions that the data does not show."""

    CLASS = "rlrun.agents.losses.cql:Cql"


class MarginLoss(_Loss):
    kind: Annotated[Literal["margin"], Mark.ANY_LEARNER] = "margin"
    """For demonstrations: raises the value of each recorded action above all others (DQfD)."""
    margin: Annotated[NonNegative | None, Mark.SETTING] = None
    """The lead that is asked for, in the task's units of return. `null` is 0.8 times the rewards' scale."""

    CLASS = "rlrun.agents.losses.margin:Margin"


class CustomLoss(_Loss, UserPart):
    kind: Annotated[str, Mark.ANY_LEARNER] = USER_CODE
    """Your own loss: see [your own variant](variants.md#a-further-loss)."""


LossConfig = CustomLoss | CqlLoss | MarginLoss


class EpsilonExploration(PartSection):
    kind: Literal["epsilon"] = "epsilon"
    """Take a random legal action with probability `agent.epsilon`, and otherwise the best one."""

    CLASS = "rlrun.agents.exploration.epsilon_greedy:EpsilonGreedy"


class EzGreedyExploration(PartSection):
    kind: Literal["ez_greedy"] = "ez_greedy"
    """As `epsilon`, but hold each random action for a random number of steps."""
    exponent: Annotated[Real, Field(ge=1.01, le=100), Mark.SETTING] = 2.0
    """An action is held for n steps with a probability in proportion to n to the power of minus this."""
    longest: Annotated[Count, Mark.SETTING] = 10_000
    """The most steps for which an action is held."""

    CLASS = "rlrun.agents.exploration.ez_greedy:EzGreedy"


class BoltzmannExploration(PartSection):
    kind: Literal["boltzmann"] = "boltzmann"
    """Draw a legal action with probability softmax(Q / temperature), in place of `agent.epsilon`."""
    temperature: Annotated[Scheduled, Mark.SETTING] = 0.1
    """The temperature, in the task's units of return: a number or a schedule. 0 is greedy."""

    CLASS = "rlrun.agents.exploration.boltzmann:Boltzmann"


class CustomExploration(UserPart):
    kind: str = USER_CODE
    """Your own exploration, in place of `agent.epsilon`: see [variants](variants.md#an-exploration)."""


ExplorationConfig = EpsilonExploration | EzGreedyExploration | BoltzmannExploration | CustomExploration


class NoMixer(PartSection):
    kind: Annotated[Literal["none"], Mark.COMPILED] = "none"
    """Independent learners (IQL): each agent learns from its own reward."""


class SumMixer(PartSection):
    kind: Annotated[Literal["sum"], Mark.COMPILED] = "sum"
    """VDN: the team's value is the sum of the agents' values, divided by their number as its reward is."""


class QmixMixer(PartSection):
    kind: Annotated[Literal["qmix"], Mark.COMPILED] = "qmix"
    """QMIX: a network that rises with each agent's value, and whose weights follow from the task's state."""
    embedding: Annotated[Count, Field(le=1024), Mark.SETTING, Mark.COMPILED] = 32
    """The hidden units of the mixing network."""
    hidden: Annotated[Count, Field(le=4096), Mark.SETTING, Mark.COMPILED] = 64
    """The hidden units of each hypernetwork, which turns the state into the mixing network's weights."""


class CustomMixer(UserPart):
    kind: str = USER_CODE
    """Your own mixer: see [teams](team.md#your-own-mixer)."""


MixerConfig = SumMixer | NoMixer | QmixMixer | CustomMixer


class _AdamFamily(PartSection):
    betas: Annotated[
        list[Annotated[Fraction, Field(lt=1)]], Field(min_length=2, max_length=2), Mark.SETTING, Mark.COMPILED
    ] = Field(default_factory=lambda: [0.9, 0.999])
    """The decay rates of the running means of the gradient and of its square."""
    weight_decay: Annotated[NonNegative, Mark.SETTING, Mark.COMPILED] = 0.0
    """The factor of the weights that is added to their gradient (an L2 penalty)."""


class AdamOptimizer(_AdamFamily):
    kind: Annotated[Literal["adam"], Mark.COMPILED] = "adam"
    """Adam (Kingma and Ba 2015)."""

    CLASS = "torch.optim:Adam"


class AdamWOptimizer(_AdamFamily):
    kind: Annotated[Literal["adamw"], Mark.COMPILED] = "adamw"
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019)."""
    weight_decay: Annotated[NonNegative, Mark.SETTING, Mark.COMPILED] = 0.01
    """Each update shrinks the weights by this share, times the learning rate."""

    CLASS = "torch.optim:AdamW"


class RAdamOptimizer(_AdamFamily):
    kind: Annotated[Literal["radam"], Mark.COMPILED] = "radam"
    """Rectified Adam (Liu et al. 2020)."""

    CLASS = "torch.optim:RAdam"


class RmsPropOptimizer(PartSection):
    kind: Literal["rmsprop"] = "rmsprop"
    """RMSprop, as torch has it."""
    alpha: Annotated[Fraction, Field(lt=1), Mark.SETTING] = 0.99
    """The decay rate of the running mean of the squared gradient."""
    eps: Annotated[Positive, Mark.SETTING] = 1e-8
    """The term that is added to the denominator, after the square root."""
    momentum: Annotated[Fraction, Field(lt=1), Mark.SETTING] = 0.0
    """The decay rate of the momentum. 0 has none."""
    centered: Annotated[Flag, Mark.SETTING] = False
    """Divide by the gradient's standard deviation, in place of its root mean square."""
    weight_decay: Annotated[NonNegative, Mark.SETTING] = 0.0
    """The factor of the weights that is added to their gradient (an L2 penalty)."""

    CLASS = "rlrun.agents.learners.rmsprop:RmsProp"


class CustomOptimizer(UserPart):
    kind: str = USER_CODE
    """A subclass of `torch.optim.Optimizer`: your own, or an installed one as `module:Class`."""

    TAKES_INSTALLED: ClassVar[bool] = True


OptimizerConfig = AdamOptimizer | AdamWOptimizer | RAdamOptimizer | RmsPropOptimizer | CustomOptimizer
