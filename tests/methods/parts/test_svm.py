import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.svm import LinearSVC

from orch_methods.parts.svm import linear_svms


@pytest.mark.parametrize(
    ("classes", "each", "width", "cost"),
    [(2, 30, 8, 1), (7, 40, 16, 1), (5, 1, 64, 1), (4, 50, 6, 30), (30, 10, 12, 0.1)],
)
def test_the_weights_are_liblinears(classes, each, width, cost):
    torch.manual_seed(classes)
    labels = torch.arange(classes).repeat(each)
    features = torch.randn(classes, width)[labels] + torch.randn(len(labels), width)
    features = F.normalize(features.relu())
    theirs = LinearSVC(C=cost, dual=False, tol=1e-8).fit(features, labels)
    expected = np.column_stack([theirs.coef_, theirs.intercept_])
    found = linear_svms(features, labels, classes, cost)
    assert found[-len(expected) :].numpy() == pytest.approx(expected, abs=2e-3)


def test_features_that_tell_nothing_give_the_commonest_class():
    svms = linear_svms(torch.zeros(4, 3), torch.tensor([0, 1, 1, 2]), classes=3, cost=1)
    assert svms.isfinite().all()
    assert svms[:, -1].argmax() == 1
