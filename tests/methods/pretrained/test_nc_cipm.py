import pytest
import torch
import torch.nn.functional as F
from pydantic import ValidationError
from torch.testing import assert_close

from orch_methods.backbones.backbone import Shape
from orch_methods.errors import InputError
from orch_methods.pretrained.nc_cipm import NCCIPM, NCCIPMOptions, compression_loss
from tests.methods.lessons import scores_of, task_of, taught, teach
from tests.toys import toy_cell


def test_each_task_builds_a_simplex_for_the_classes_seen(data):
    learner, stream = taught(toy_cell("nc_cipm", data), tasks=0)
    for seen in (3, 6, 8):
        anchors = teach(learner, stream, 1).anchors[:seen]
        assert_close(anchors @ anchors.T, (seen * torch.eye(seen) - 1) / (seen - 1))
        assert_close(anchors.sum(dim=0), torch.zeros(32))


def test_the_loss_mixes_outputs_and_labels_and_compresses_unmixed_outputs(data):
    learner, stream = taught(toy_cell("nc_cipm", data, options={"temperature": 0.5}), tasks=1)
    _, images, labels = stream.train(0)
    z, anchors = learner.adapted.features(images), learner.anchors[:3]
    p = learner.compressor(z)
    logits = (0.3 * p + 0.7 * p.roll(1, 0)) @ anchors.T / 0.5
    ce = 0.3 * F.cross_entropy(logits, labels) + 0.7 * F.cross_entropy(logits, labels.roll(1))
    compression = ((p - anchors[labels]) ** 4).sum(dim=1).log().mean()
    assert_close(learner.loss(z, labels, anchors, 0.3), 10 * ce + compression)


def test_the_compression_loss_is_finite_on_the_anchor_itself():
    outputs = torch.eye(3, requires_grad=True)
    (loss := compression_loss(outputs, torch.eye(3), 4)).backward()
    assert loss.isfinite()
    assert outputs.grad.isfinite().all()


def test_replay_has_each_old_class_mean_and_singular_covariance(data):
    learner, stream = taught(toy_cell("nc_cipm", data), tasks=1)
    learner.options = learner.options.model_copy(update={"replayed": 5000})
    drawn, drawn_labels = learner.replay(torch.Generator().manual_seed(0))
    assert drawn_labels.bincount().tolist() == [5000] * 3
    _, images, labels = stream.train(0)
    for label in range(3):
        real, fake = learner.adapted.features(images)[labels == label], drawn[drawn_labels == label]
        assert (fake.mean(dim=0) - real.mean(dim=0)).norm() < 0.05 * real.std(dim=0).norm()
        assert (fake.T.cov() - real.T.cov()).norm() < 0.1 * real.T.cov().norm()


def test_a_last_batch_of_one_does_not_break_batch_norm(data):
    learner, stream = taught(toy_cell("nc_cipm", data, options={"batch_size": 23}), tasks=1)
    assert scores_of(learner, stream.tests[0].images)["etf"].isfinite().all()


@pytest.mark.parametrize(("given", "epochs"), [({}, 35), ({"epochs": 1}, 1)])
def test_the_adapters_epochs_follow_the_compressors(given, epochs, data):
    task = task_of(*taught(toy_cell("nc_cipm", data), tasks=0))
    assert NCCIPMOptions(**given).stage(task).epochs == epochs


def test_impossible_set_ups_are_refused():
    with pytest.raises(InputError, match="2 classes or more in task 1"):
        NCCIPM.check(NCCIPMOptions(), Shape(64, 6), [1, 5])
    with pytest.raises(InputError, match="output_dim of 1000 or more, not 768"):
        NCCIPM.check(NCCIPMOptions(), Shape(64, 6), [500, 500])
    with pytest.raises(ValidationError, match="batch_size"):
        NCCIPMOptions(batch_size=1)


def test_tables_call_it_an_interpretation():
    assert "interpretation" in NCCIPMOptions().footnotes()[0]
