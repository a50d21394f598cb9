import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.parts.ridge import Ridge
from orch_methods.pretrained.ds_al import SLACK, DSALOptions
from tests.methods.lessons import scores_of, taught, teach
from tests.toys import toy_cell

FIXED = {"gamma": 0.1, "compensation_gamma": 0.5}


class RecursiveLeastSquares:
    def __init__(self, gamma):
        self.r, self.w = torch.eye(128).double() / gamma, torch.zeros(128, 8).double()

    def fit(self, x, y):
        self.r -= self.r @ x.T @ (torch.eye(len(x)) + x @ self.r @ x.T).inverse() @ x @ self.r
        self.w += self.r @ x.T @ (y - x @ self.w)


def expanded(learner, images):
    return learner.context.pretrained(images).double() @ learner.projection.weight


def test_both_streams_equal_the_recursion_of_the_paper(data):
    learner, stream = taught(toy_cell("ds_al", data, options=FIXED))
    main, compensation = RecursiveLeastSquares(0.1), RecursiveLeastSquares(0.5)
    for classes, images, labels in map(stream.train, range(3)):
        z, y = expanded(learner, images), F.one_hot(labels, 8).double()
        main.fit(z.relu(), y)
        compensation.fit(z.tanh(), (y - z.relu() @ main.w) * (torch.arange(8) >= classes.start))
    images = stream.tests[0].images
    z = expanded(learner, images)
    expected = z.relu() @ main.w + 0.6 * z.tanh() @ compensation.w
    assert_close(scores_of(learner, images)["ridge"], expected.float())


def test_without_compensation_the_split_into_tasks_does_not_matter(data):
    options = FIXED | {"compensation_ratio": 0}
    (joint, stream), (split, _) = (taught(toy_cell("ds_al", data, t, options)) for t in (1, 4))
    assert_close(scores_of(split, stream.tests[0].images), scores_of(joint, stream.tests[0].images))


def test_a_task_leaves_no_residue_in_old_classes(data):
    learner, stream = taught(toy_cell("ds_al", data), tasks=1)
    before = learner.compensation.moments.clone()
    changed = (teach(learner, stream, 1).compensation.moments != before).any(dim=0)
    assert changed.nonzero().flatten().tolist() == [3, 4, 5]


def test_of_penalties_that_a_task_cannot_tell_apart_it_takes_the_largest():
    inputs = torch.randn(20, 200, generator=torch.Generator().manual_seed(0)).double()
    inputs[16:] = inputs[:4] + inputs[16:]  # held out, and best fitted with no penalty at all
    targets = torch.eye(20).double()[[*range(16), *range(4)]]
    exact, careful = Ridge(200, 20), Ridge(200, 20, SLACK)
    for ridge in (exact, careful):
        ridge.fit(inputs, targets, None)
    misfit = [(ridge(inputs) - targets).norm() for ridge in (exact, careful)]
    assert misfit[0] < misfit[1] < 0.2 * targets.norm()


def test_tables_say_when_the_penalty_is_chosen():
    assert "held-out" in DSALOptions().footnotes()[0]
    assert "held-out" not in DSALOptions(**FIXED).footnotes()[0]
