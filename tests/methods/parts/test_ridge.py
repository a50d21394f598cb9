import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.parts.ridge import PENALTIES, Ridge, held_out_errors, shuffled_examples

SEEDS = st.integers(0, 2**16)


def examples(seed, count, width):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(3, (count,), generator=generator)
    inputs = torch.randn(count, width, generator=generator, dtype=torch.float64)
    return inputs + labels[:, None], F.one_hot(labels, 3).double()


def primal(x, y, penalty):
    return torch.linalg.solve(x.T @ x + penalty * torch.eye(x.shape[1]).to(x), x.T @ y)


@given(SEEDS, st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 20))
def test_any_split_and_order_give_the_joint_solution_primal_or_dual(seed, sizes, width):
    x, y = examples(seed, sum(sizes), width)
    ridge = Ridge(width, 3)
    for part in torch.randperm(len(x), generator=torch.Generator().manual_seed(seed)).split(sizes):
        ridge.fit(x[part], y[part], 0.5)
    assert_close(ridge.weight, primal(x, y, 0.5))
    assert_close(ridge.weight, x.T @ torch.linalg.solve(x @ x.T + 0.5 * torch.eye(len(x)), y))


@given(SEEDS, st.integers(1, 30), st.integers(1, 20))
def test_one_decomposition_gives_the_errors_of_separate_solves(seed, count, width):
    x, y = examples(seed, count, width)
    cut, penalties = int(0.8 * count), [0.01, 1, 100]
    expected = [F.mse_loss(x[cut:] @ primal(x[:cut], y[:cut], p), y[cut:]) for p in penalties]
    assert_close(held_out_errors(x, y, penalties), torch.stack(expected))


def test_the_best_penalty_on_the_newest_examples_serves_all_of_them():
    x, y = examples(0, 80, 30)
    ridge = Ridge(30, 3)
    ridge.fit(x[:40], y[:40], None)
    ridge.fit(x[40:], y[40:], None)
    best = min(PENALTIES, key=lambda p: F.mse_loss(x[72:] @ primal(x[40:72], y[40:72], p), y[72:]))
    assert PENALTIES[0] < best < PENALTIES[-1]
    assert_close(ridge.weight, primal(x, y, best))


def test_no_penalty_is_chosen_that_rounding_would_drown():
    x, y = examples(0, 4, 50)
    x, y = 1e5 * x.repeat(5, 1), y.repeat(5, 1)  # so the smaller the penalty, the better
    ridge = Ridge(50, 3)
    ridge.fit(x, y, None)
    assert_close(ridge.weight, torch.linalg.pinv(x) @ y, atol=1e-9, rtol=0)
    with pytest.raises(FloatingPointError, match="penalty of 1e-08; try a larger one"):
        Ridge(50, 3).fit(x, y, 1e-8)


def test_shuffling_keeps_the_pairs_and_holds_out_more_than_the_last_class():
    labels = torch.arange(5).repeat_interleave(10)
    features, targets = shuffled_examples(labels, labels, 7, torch.Generator().manual_seed(0))
    assert torch.equal(targets, F.one_hot(features, 7).double())
    assert torch.equal(features.sort().values, labels)
    assert len(features[40:].unique()) > 2
