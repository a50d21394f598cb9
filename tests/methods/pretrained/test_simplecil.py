import numpy as np
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from orch_methods.backbones.vit import ViT, timm_model
from orch_methods.training.protocol import run_cells
from tests.methods.lessons import scores_of, taught
from tests.toys import CPU, TOY_VIT, toy_cell


def test_scores_are_cosines_to_the_means_of_raw_features(data):
    learner, stream = taught(toy_cell("simplecil", data, tasks=1))
    vit = timm_model(TOY_VIT, 32)
    train, test = stream.train(0), stream.tests[0]
    features = vit(train.images.plain(np.arange(64)))
    means = torch.stack([features[train.labels == label].mean(dim=0) for label in range(8)])
    expected = F.cosine_similarity(vit(test.images.plain(np.arange(48)))[:, None], means, dim=2)
    assert_close(scores_of(learner, test.images)["prototype"], expected)


def test_one_feature_pass_serves_every_order_and_task_count(data, cold_cache, monkeypatch):
    embedded, forward = [], ViT.forward
    monkeypatch.setattr(ViT, "forward", lambda vit, x: embedded.append(len(x)) or forward(vit, x))
    final = set()
    for tasks, order_seed in ((1, 0), (3, 1), (8, 2)):
        (record,) = run_cells([toy_cell("simplecil", data, tasks, order_seed=order_seed)], CPU)
        final.add(sum(entry.correct for entry in record.matrix if entry.after_task == tasks))
    assert len(final) == 1
    assert sum(embedded) == 64 + 48
