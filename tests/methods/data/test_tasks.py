import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from orch_methods.data.tasks import Scenario, class_order
from orch_methods.errors import InputError


def test_the_class_order_is_the_fields():
    assert class_order(100, 1993)[:5] == [68, 56, 78, 8, 23]


@pytest.mark.parametrize(
    ("scenario", "classes", "sizes"),
    [
        ({"tasks": 10}, 196, (20,) * 6 + (19,) * 4),
        ({"increment": 20}, 196, (20,) * 9 + (16,)),
        ({"tasks": 6, "first_task": 50}, 100, (50,) + (10,) * 5),
        ({"increment": 20, "first_task": 16}, 196, (16,) + (20,) * 9),
        ({"tasks": 1, "first_task": 7}, 7, (7,)),
    ],
)
def test_the_usual_splits(scenario, classes, sizes):
    assert Scenario(**scenario).sizes(classes) == sizes


@given(st.integers(1, 300), st.integers(1, 50), st.integers(0, 50))
def test_tasks_cover_every_class_as_evenly_as_can_be(rest, tasks, first):
    assume(tasks <= rest)
    sizes = Scenario(tasks=tasks + bool(first), first_task=first or None).sizes(first + rest)
    later = sizes[bool(first) :]
    assert (sum(sizes), len(later)) == (first + rest, tasks)
    assert list(later) == sorted(later, reverse=True)
    assert 0 <= later[0] - later[-1] <= 1


@pytest.mark.parametrize(
    ("scenario", "key"),
    [
        ({"tasks": 11}, "tasks"),
        ({"tasks": 4, "first_task": 8}, "tasks"),
        ({"tasks": 1, "first_task": 8}, "first_task"),
        ({"increment": 2, "first_task": 11}, "first_task"),
        ({"increment": 11}, "increment"),
    ],
)
def test_an_impossible_split_blames_its_key(scenario, key):
    with pytest.raises(InputError) as raised:
        Scenario(**scenario).sizes(10)
    assert raised.value.key == key
