"""The keys that a sweep's file may have. docs/sweeps.md says what they mean."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from orch.results.metrics import METRICS
from orch.spec.datasets import DatasetEntry
from orch.spec.models import Name, Section, Seed, Settings
from orch_methods.errors import unknown
from orch_methods.options import Count, Integer, Model, Positive, Real

MAX_TRIALS = 10_000


def _metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(unknown("metric", name, METRICS))
    return name


class Range(Model):
    uniform: tuple[Real, Real] | None = None
    loguniform: tuple[Positive, Positive] | None = None
    step: Positive | None = None

    @property
    def ends(self) -> tuple[float, float]:
        ends = self.uniform or self.loguniform
        assert ends
        return ends

    @model_validator(mode="after")
    def _is_one_range(self) -> Self:
        if (self.uniform is None) == (self.loguniform is None):
            raise ValueError("give one of uniform and loguniform, as in {uniform: [0.3, 0.5]}")
        low, high = self.ends
        if low >= high:
            raise ValueError("a range is [lowest, highest]")
        if self.step and self.loguniform:
            raise ValueError("only a uniform range has a step")
        if self.step and not (round((high - low) / self.step, 9) or 0.5).is_integer():
            raise ValueError(f"steps of {self.step:g} from {low:g} miss {high:g}")
        return self


class Strategy(Model):
    search: Literal["grid", "random", "optuna"] = "grid"
    samples: Annotated[Count, Field(le=MAX_TRIALS)] | None = None
    search_seed: Seed = 0
    metric: Annotated[str, AfterValidator(_metric)] = "average"
    readout: str | None = None
    asha: bool = False
    grace_tasks: Count = 1
    reduction: Annotated[Integer, Field(ge=2)] = 3


class SweepSettings(Settings, Strategy):
    """An experiment whose options may be ranges, and how to search them."""


class SweepProfile(Model):
    datasets: Section[dict[str, Section[DatasetEntry]]] = {}
    defaults: Section[Settings] = Settings()
    sweep: Section[SweepSettings] = SweepSettings()


class SweepFile(SweepProfile):
    name: Name
    profiles: Section[dict[Name, Section[SweepProfile]]] = {}
