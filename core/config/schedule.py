"""Values that change with the step count."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, TypeAdapter, model_validator

from .fields import AnyCase, Count, Mark, NonNegative, Section


class Schedule(Section):
    start: Annotated[NonNegative, Mark.SETTING]
    """The value at step 0."""
    end: Annotated[NonNegative, Mark.SETTING]
    """The value from `steps` on."""
    steps: Annotated[Count | None, Mark.SETTING] = None
    """The length of the change. `null` is `train.steps`, or `agent.resets.every` for `gamma` and `n_step`."""
    shape: Annotated[Literal["linear", "exponential"], AnyCase, Mark.SETTING] = "linear"
    """The path between the two values."""

    @model_validator(mode="after")
    def _exponential_avoids_zero(self) -> Self:
        if self.shape == "exponential" and 0 in (self.start, self.end):
            raise ValueError("an exponential schedule never reaches 0. Give a start and an end above 0.")
        return self


def or_schedule(constant: Any) -> BeforeValidator:
    """Validate a value as the type `constant`, or as a schedule whose two ends are of that type."""
    check = TypeAdapter(constant).validate_python

    def validate(value: Any) -> Any:
        if not isinstance(value, dict | Schedule):
            return check(value)
        schedule = Schedule.model_validate(value)
        for end in (schedule.start, schedule.end):
            check(end)
        return schedule

    return BeforeValidator(validate)


Scheduled = Annotated[float | Schedule, or_schedule(NonNegative)]


def value_at(value: float | Schedule, step: int) -> float:
    if isinstance(value, (float, int)):
        return value
    if value.steps is None or step >= value.steps:
        return value.end
    progress = step / value.steps
    if value.shape == "exponential":
        return value.start * (value.end / value.start) ** progress
    return value.start + (value.end - value.start) * progress


def peak(value: float | Schedule) -> float:
    return max(value.start, value.end) if isinstance(value, Schedule) else value


def final(value: float | Schedule) -> float:
    return value.end if isinstance(value, Schedule) else value


def zero_from(value: float | Schedule) -> int | None:
    """Return the step from which a value stays at 0, if there is one."""
    if isinstance(value, Schedule) and value.start > 0:
        return value.steps if value.end == 0 else None
    return 0 if peak(value) == 0 else None


def periods_crossed(period: int, before: int, step: int) -> int:
    """Count the multiples of `period` in (before, step], including those that a step jumps over."""
    return step // period - before // period
