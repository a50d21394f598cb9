"""Random and Optuna search. A proposal depends only on its key and on the scores so far."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from orch.results.sweeps import Point
from orch.running.sweep.models import Strategy
from orch.running.sweep.space import Space
from orch_methods.hashing import digest

GUIDED_TRIES, TRIES = 3, 200  # TPE keeps proposing what it likes, so later tries are random


class Outcome(NamedTuple):
    draw: Point
    merit: float
    """Higher is better."""
    stopped_after: int | None = None


def proposals(
    space: Space, strategy: Strategy, number: int, outcomes: Sequence[Outcome] = ()
) -> Iterator[Point]:
    """For draw `number`: take the first that is new. If none is, the space is used up."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = {name: axis.distribution for name, axis in space.drawn.items()}
    study = optuna.create_study(direction="maximize")
    for draw, merit, stopped_after in outcomes:
        study.add_trial(
            create_trial(
                state=TrialState.PRUNED if stopped_after else TrialState.COMPLETE,
                value=merit,
                params={name: space.drawn[name].drawn(value) for name, value in draw.items()},
                distributions=distributions,
                intermediate_values={stopped_after: merit} if stopped_after else None,
            )
        )
    for attempt in range(TRIES):
        seed = int(digest(strategy.search_seed, number, attempt), 16) % 2**32
        guided = strategy.search == "optuna" and attempt < GUIDED_TRIES
        sampler: BaseSampler = TPESampler(seed=seed) if guided else RandomSampler(seed)
        study.sampler = sampler
        drawn = study.ask(distributions).params
        yield {name: axis.value(drawn[name]) for name, axis in space.drawn.items()}


def planned(space: Space, strategy: Strategy) -> list[Point]:
    """The draws that do not depend on any score: all of a grid or a random search."""
    if strategy.search == "grid":
        return list(space.grid())
    draws: dict[str, Point] = {}
    while strategy.search == "random" and len(draws) < (strategy.samples or 0):
        new = (each for each in proposals(space, strategy, len(draws)) if digest(each) not in draws)
        if (draw := next(new, None)) is None:
            break
        draws[digest(draw)] = draw
    return list(draws.values())
