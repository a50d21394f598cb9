"""Typed options. A field's docstring is what `orch methods NAME` prints."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch)]
Count = Annotated[Integer, Field(ge=1)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Schedule = Literal["constant", "cosine"]


class Model(BaseModel):
    """Immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class Options(Model):
    """A method's hyperparameters."""

    inference_only: ClassVar[frozenset[str]] = frozenset()
    """Options that leave training alone: cells that differ only in these share one training."""


class SGDOptions(Options):
    """How the training loop optimises. The optimiser is new for each task."""

    epochs: Count = 20
    """Passes over each task's training images."""
    batch_size: Count = 128
    """Images in a step. The last batch of an epoch may be smaller."""
    lr: Positive = 1e-3
    """SGD's learning rate at the start of a task."""
    schedule: Schedule = "constant"
    """The learning rate over a task; cosine falls to 0, stepped once an epoch."""
    momentum: Fraction = 0.9
    """SGD's momentum."""
    first_weight_decay: NonNegative = 5e-4
    """Weight decay on task 1."""
    weight_decay: NonNegative = 2e-4
    """Weight decay from task 2 on."""
