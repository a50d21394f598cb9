"""The values that a sweep's options may take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from orch.results.sweeps import Point
from orch.running.sweep.models import Range
from orch.spec.document import Document
from orch.spec.grid import Values
from orch.spec.models import validated
from orch_methods.options import Options

DIGITS = 4  # significant, so that a drawn value reads well in a name and in a spec


@dataclass(frozen=True)
class Choice:
    values: list[Any]

    @property
    def distribution(self) -> BaseDistribution:
        """Over positions, since Optuna cannot hold a value that is itself a list."""
        return CategoricalDistribution(range(len(self.values)))

    def value(self, drawn: Any) -> Any:
        return self.values[drawn]

    def drawn(self, value: Any) -> Any:
        return self.values.index(value)

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    def __str__(self) -> str:
        return str(self.values)


@dataclass(frozen=True)
class Interval:
    range: Range
    whole: bool

    @property
    def values(self) -> list[Any]:
        """Both ends."""
        return [int(end) if self.whole else end for end in self.range.ends]

    @property
    def distribution(self) -> BaseDistribution:
        (low, high), log, step = self.values, bool(self.range.loguniform), self.range.step
        if self.whole:
            return IntDistribution(low, high, log, int(step or 1))
        return FloatDistribution(low, high, log, step)

    def value(self, drawn: Any) -> Any:
        if self.whole:
            return drawn
        low, high = self.range.ends
        narrow = max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))) - 1)
        digits = 12 if self.range.step else DIGITS + narrow
        return min(max(float(f"{drawn:.{digits}g}"), low), high)

    def drawn(self, value: Any) -> Any:
        return value

    def __contains__(self, value: Any) -> bool:
        low, high = self.range.ends
        if not (isinstance(value, int | float) and low <= value <= high):
            return False
        return not self.range.step or round((value - low) / self.range.step, 9).is_integer()

    def __str__(self) -> str:
        step = f" by {self.range.step:g}" if self.range.step else ""
        return f"{'loguniform' if self.range.loguniform else 'uniform'} {self.values}{step}"


@dataclass(frozen=True)
class Space:
    drawn: dict[str, Choice | Interval]
    """What the search chooses among."""
    crossed: dict[str, Choice]
    """Listed options that leave training alone: each draw is scored with all of their values."""

    @classmethod
    def of(cls, options: dict[str, Values], model: type[Options], document: Document) -> Space:
        space = cls({}, {})
        for name, given in options.items():
            if len(given.values) > 1:
                kind = space.crossed if name in model.inference_only else space.drawn
                kind[name] = Choice(given.values)
            elif isinstance(given.values[0], dict):
                space.drawn[name] = _interval(name, given, model, document)
        return space

    @property
    def axes(self) -> dict[str, Choice | Interval]:
        return {**self.drawn, **self.crossed}

    def grid(self) -> Iterator[Point]:
        return _product(self.drawn)

    def corners(self) -> Iterator[Point]:
        """A few draws that between them have every listed value and both ends of every range."""
        for place in range(max((len(axis.values) for axis in self.drawn.values()), default=1)):
            yield {name: axis.values[place % len(axis.values)] for name, axis in self.drawn.items()}

    def cross(self, draw: Point) -> list[Point]:
        return [draw | rest for rest in _product(dict(self.crossed))]

    def __contains__(self, draw: Point) -> bool:
        return draw.keys() == self.drawn.keys() and all(draw[k] in self.drawn[k] for k in draw)


def _interval(name: str, given: Values, model: type[Options], document: Document) -> Interval:
    span = validated(Range, given.values[0], document, lambda at: (*given.location, *at))
    schema = model.model_json_schema()["properties"][name]
    types = {each.get("type") for each in schema.get("anyOf", [schema])}
    if not types & {"number", "integer"}:
        raise document.error(given.location, "only a number has a range; list the values to try")
    whole = "number" not in types
    if whole and not all(float(each).is_integer() for each in (*span.ends, span.step or 1)):
        raise document.error(given.location, "this option takes whole numbers")
    return Interval(span, whole)


def _product(axes: dict[str, Choice | Interval]) -> Iterator[Point]:
    for values in product(*(axis.values for axis in axes.values())):
        yield dict(zip(axes, values, strict=True))
