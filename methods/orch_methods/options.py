"""Typed options. A field's docstring is what `orch methods NAME` prints."""

from typing import Annotated, Any, ClassVar, Literal, Self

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
Family = Literal["vit", "resnet"]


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
    recipes: ClassVar[dict[str, dict[str, Any]]] = {}
    """Defaults that replace the fields' own: for a family of backbones, and under a key such as
    "vit imagenet-r", for one built-in dataset with that family."""
    toys: ClassVar[dict[Family, dict[str, Any]]] = {}
    """What suits the tiny networks and data of the conformance checks."""
    trials: ClassVar[dict[str, dict[str, Any]]] = {}
    """For an option whose effect is hard to see on toy data: a value for it, and values for other
    options, that bring the effect out."""

    @classmethod
    def recipe(cls, family: Family, dataset: str) -> dict[str, Any]:
        return cls.recipes.get(family, {}) | cls.recipes.get(f"{family} {dataset}", {})

    @classmethod
    def toy(cls, family: Family, **changes: Any) -> Self:
        short = {"epochs": 2, "batch_size": 16}
        short = {name: value for name, value in short.items() if name in cls.model_fields}
        return cls(**cls.recipe(family, "") | short | cls.toys.get(family, {}) | changes)

    def footnotes(self) -> list[str]:
        """What a table must say of results under these options: a leak, a guess, a shortcut."""
        return []
