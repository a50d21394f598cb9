import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.pretrained.coda_prompt import (
    component_weights,
    gram_schmidt,
    orthogonality_penalty,
)
from tests.methods.changes import changed_by_a_task
from tests.methods.lessons import scores_of, task_of, taught
from tests.toys import toy_cell


def test_weights_are_cosines_of_the_attended_query_with_the_keys():
    torch.manual_seed(0)
    query, attention, keys = torch.randn(3, 8), torch.randn(2, 4, 8), torch.randn(2, 4, 8)
    expected = F.cosine_similarity(query[:, None] * attention[:, None], keys[:, None], dim=3)
    assert_close(component_weights(query, attention, keys), expected)


def test_the_first_tasks_components_start_orthonormal(data):
    learner, stream = taught(toy_cell("coda_prompt", data), tasks=0)
    learner.grow(task_of(learner, stream))
    for vectors in learner.pool(0):
        assert_close(vectors @ vectors.mT, torch.eye(6).expand(5, 6, 6))
        assert orthogonality_penalty(2 * vectors).item() == pytest.approx(5 * 3**2 / 6)


def test_new_vectors_are_orthogonal_to_as_many_earlier_ones_as_there_is_room_for():
    old = 3 * torch.eye(2, 4, dtype=torch.float64)[None]
    (new,) = gram_schmidt(old, torch.randn(1, 7, 4, dtype=torch.float64))
    for latest in torch.cat([old[0] / 3, new]).unfold(0, 4, 1):
        assert_close(latest.T @ latest, torch.eye(4, dtype=torch.float64))


def test_only_a_tasks_own_components_train_and_later_ones_do_not_count(data):
    learner, stream = taught(toy_cell("coda_prompt", data, options={"orthogonality": 0.1}), 1)
    changed = changed_by_a_task(learner, stream)
    assert changed == {"components.1", "head.parts.1.weight", "head.parts.1.bias"}
    before = scores_of(learner, stream.tests[0].images)
    learner.components[2].data.normal_()
    assert_close(scores_of(learner, stream.tests[0].images), before, atol=0, rtol=0)
