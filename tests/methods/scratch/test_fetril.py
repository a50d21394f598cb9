import torch
from torch.testing import assert_close

from orch_methods.parts.geometry import prototypes
from orch_methods.scratch.fetril import pseudo_features


def test_an_old_class_keeps_its_mean_and_borrows_the_spread_of_the_nearest_by_cosine():
    torch.manual_seed(0)
    labels = torch.tensor([2] * 5 + [3] * 9)
    features = torch.tensor([[20.0, 0], [0, 1]])[labels - 2] + torch.randn(14, 2) / 10
    old = torch.tensor([[0.2, 3], [1, 0.1]])  # by distance, both are nearest to class 3
    means = torch.cat([old, prototypes(features, labels, range(2, 4))])
    pseudo, past = pseudo_features(features, labels, means, range(2, 4))
    for label, lender in ((0, 3), (1, 2)):
        assert_close(pseudo[past == label].mean(dim=0), old[label])
        assert_close(pseudo[past == label].T.cov(), features[labels == lender].T.cov())
