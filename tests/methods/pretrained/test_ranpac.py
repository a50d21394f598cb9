import torch
import torch.nn.functional as F
from torch.testing import assert_close

from tests.methods.lessons import scores_of, taught
from tests.toys import toy_cell


def test_it_is_joint_ridge_regression_on_the_adapted_features_with_a_linear_readout(data):
    learner, stream = taught(toy_cell("ranpac", data, options={"ridge": 100}))

    def hidden(images):
        return (learner.adapted.features(images).double() @ learner.projection.weight).relu()

    tasks, test = [stream.train(task) for task in range(3)], stream.tests[0].images
    h = torch.cat([hidden(task.images) for task in tasks])
    labels = torch.cat([task.labels for task in tasks])
    assert_close(learner.head.moments[:, 4], h[labels == 4].sum(dim=0))
    weight = torch.linalg.solve(h.T @ h + 100 * torch.eye(128), h.T @ F.one_hot(labels).double())
    assert_close(scores_of(learner, test)["ridge"], (hidden(test) @ weight).float())


def test_its_first_task_trains_as_apers_does(data):
    aper, ranpac = (taught(toy_cell(method, data), tasks=1)[0] for method in ("aper", "ranpac"))
    assert_close(ranpac.adapted.state_dict(), aper.adapted.state_dict(), atol=0, rtol=0)
