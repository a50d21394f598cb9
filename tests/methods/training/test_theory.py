import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis
from sklearn.metrics import roc_auc_score

from orch_methods.parts.geometry import simplex_etf
from orch_methods.training import theory
from orch_methods.training.protocol import run_cells
from tests.toys import CPU, toy_cell

confidences = st.lists(st.integers(0, 9), min_size=1, max_size=40)


@given(confidences, confidences)
def test_detection_agrees_with_scikit_learn_and_the_definition(inside, outside):
    found = theory.detection(torch.tensor(inside).double(), torch.tensor(outside).double())
    truth = [1] * len(inside) + [0] * len(outside)
    assert found["auroc"].item() == pytest.approx(100 * roc_auc_score(truth, inside + outside))
    cut = max(value for value in inside if 20 * sum(v >= value for v in inside) >= 19 * len(inside))
    assert found["fpr95"].item() == pytest.approx(100 * np.mean(np.array(outside) >= cut))


def gaussians(classes, width, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), 50)
    points = 2 * random.normal(size=(classes, width))[labels]
    points += random.normal(size=points.shape)
    means = np.stack([points[labels == label].mean(axis=0) for label in range(classes)])
    return points, labels, means


def test_collapse_follows_its_formula_and_is_zero_on_a_simplex():
    points, labels, means = gaussians(4, 9)
    within, between = (np.cov(each.T, bias=True) for each in (points - means[labels], means))
    found = theory.collapse(torch.tensor(points), torch.tensor(labels), range(4))
    assert found["nc1"].item() == pytest.approx(
        np.trace(within @ np.linalg.pinv(between, 1e-9)) / 4
    )
    assert found["nc2"] > 0.01
    simplex = simplex_etf(4, 9, torch.Generator().manual_seed(0)).double()[labels]
    assert max(theory.collapse(simplex, torch.tensor(labels), range(4)).values()) < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_separation_follows_its_definition_and_lies_under_both_bounds(seed):
    points, labels, means = gaussians(7, 3, seed)
    own = labels < 3
    inverse = np.linalg.inv(np.cov((points - means[labels])[own].T, bias=True))
    squares = np.array([[mahalanobis(z, mean, inverse) ** 2 for mean in means[:3]] for z in points])
    score = np.exp(-squares / 2).sum(axis=1)
    bound = sum(mahalanobis(a, b, inverse) for a in means[:3] for b in means[3:]) / (2 * 4)
    found = theory.separation(torch.tensor(points), torch.tensor(labels), range(3))
    assert found["separation"].item() == pytest.approx(score[own].mean() - score[~own].mean())
    assert found["lemma5"].item() == pytest.approx(bound)
    assert found["separation"] <= found["lemma5"] <= found["theorem1"]


@pytest.mark.parametrize("method", ["god", "simplecil"])
def test_a_record_has_every_metric_for_every_head(method, data):
    (record,) = run_cells([toy_cell(method, data)], CPU)
    assert {name: len(each) for name, each in record.theory.items()} == dict.fromkeys(
        theory.THEORY, 3
    )
    last = [e for e in record.matrix if e.after_task == 3 and e.readout == record.matrix[0].readout]
    assert all(
        r >= 100 * e.correct / e.total - 1e-9
        for r, e in zip(record.theory["routing"], last, strict=True)
    )
