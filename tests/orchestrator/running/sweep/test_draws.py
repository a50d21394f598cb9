from hypothesis import given, settings
from hypothesis import strategies as st

from orch.running.sweep.draws import Outcome, planned, proposals
from orch.running.sweep.models import Range, Strategy
from orch.running.sweep.space import Choice, Interval, Space


@settings(max_examples=20)
@given(st.floats(1e-9, 1e3), st.floats(1e-6, 1e3), st.sampled_from(["uniform", "loguniform"]))
def test_random_draws_are_distinct_and_in_range_however_narrow(low, width, kind):
    space = Space({"x": Interval(Range(**{kind: (low, low + width)}), whole=False)}, {})
    values = {draw["x"] for draw in planned(space, Strategy(search="random", samples=8))}
    assert len(values) == 8
    assert all(low <= value <= low + width for value in values)


def test_a_small_space_is_used_up_without_repeats():
    steps = Interval(Range(uniform=(0.1, 0.3), step=0.1), whole=False)
    space = Space({"x": steps, "drops": Choice([[1], [2, 3]])}, {})
    draws = planned(space, Strategy(search="random", samples=50))
    assert sorted(tuple(draw.values()) for draw in draws) == [
        (x, drops) for x in (0.1, 0.2, 0.3) for drops in ([1], [2, 3])
    ]
    assert all(draw in space for draw in draws)


def test_more_samples_extend_a_random_search_and_another_seed_changes_it():
    space = Space({"n": Interval(Range(loguniform=(1, 10**6)), whole=True)}, {})
    few = planned(space, Strategy(search="random", samples=3))
    assert planned(space, Strategy(search="random", samples=6))[:3] == few
    assert planned(space, Strategy(search="random", samples=3, search_seed=1)) != few


def test_optuna_closes_in_on_what_scored_well():
    space = Space({"x": Interval(Range(uniform=(0, 1)), whole=False)}, {})
    outcomes = []
    for number in range(30):
        draw = next(proposals(space, Strategy(search="optuna"), number, outcomes))
        miss = abs(draw["x"] - 0.8)
        # Stopped trials have the higher figures, as early tasks are easy, and must not attract.
        outcomes.append(Outcome(draw, 1 - miss, 1) if miss > 0.4 else Outcome(draw, -miss))
    assert sum(abs(each.draw["x"] - 0.8) < 0.15 for each in outcomes[20:]) >= 7
