"""The quantities in GOD's theory, measured on the test images after the last task.

A task's head is its columns of the method's scores, and its confidence is their maximum. Its own
test images are in distribution, and all other tasks' are out. A metric has a value for each head.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from orch_methods.training.learner import Scores
from orch_methods.training.stream import Labelled

THEORY = {
    "auroc": "How well a head's confidence tells its own images from other tasks', in percent",
    "fpr95": "Other tasks' images that a head accepts when it accepts 95% of its own, in percent",
    "routing": "A task's images that are given a class of that task, in percent",
    "nc1": "Within-class compactness, tr(Σ_W Σ_B⁺)/C; 0 is full collapse",
    "nc2": "Between-class separation: the mean gap of the cosines from a simplex's; 0 is an ETF",
    "separation": "D_t: a head's mean score ES_t on its own images, less that on the others",
    "lemma5": "Lemma 5's upper bound on D_t",
    "theorem1": "Theorem 1's upper bound on D_t",
}
RANK_TOLERANCE = 1e-8  # of a covariance's largest eigenvalue; float32's noise lies below it


def measure(
    scores: Sequence[Scores], tests: Sequence[Labelled], readout: str
) -> dict[str, list[float]]:
    """Whichever of `THEORY` these scores allow, one `Scores` for each task's test images."""
    labels = torch.cat([test.labels for test in tests]).cpu()
    predicted = torch.cat([each.readouts[readout].argmax(dim=1) for each in scores]).cpu()
    heads = torch.cat(
        [each.task_aware.get(readout, each.readouts[readout]) for each in scores]
    ).cpu()
    found = defaultdict(list)
    for task, ((classes, _, own_labels), own_scores) in enumerate(zip(tests, scores, strict=True)):
        own, head = _among(labels, classes), heads[:, classes.start : classes.stop].double()
        values = {"routing": 100 * _among(predicted[own], classes).double().mean()}
        if tests[1:]:
            values |= detection(head[own].amax(dim=1), head[~own].amax(dim=1))
            if head.isfinite().all():
                values |= separation(head, labels, classes)
        if (features := own_scores.features) is not None and len(classes) > 1:
            features = features if isinstance(features, Tensor) else features(task)
            values |= collapse(features.cpu().double(), own_labels.cpu(), classes)
        for name, value in values.items():
            found[name].append(value)
    whole = {name: torch.stack(each) for name, each in found.items() if len(each) == len(tests)}
    return {name: whole[name].tolist() for name in whole if whole[name].isfinite().all()}


def detection(inside: Tensor, outside: Tensor) -> dict[str, Tensor]:
    outside = outside.sort().values
    beaten = sum(torch.searchsorted(outside, inside, right=tie) for tie in (False, True))
    threshold = inside.sort().values[len(inside) // 20]
    return {
        "auroc": 50 * torch.as_tensor(beaten).double().mean() / len(outside),
        "fpr95": 100 * (outside >= threshold).double().mean(),
    }


def collapse(features: Tensor, labels: Tensor, classes: range) -> dict[str, Tensor]:
    """NC1 and NC2 (Papyan, Han and Donoho, 2020)."""
    means = torch.stack([features[labels == label].mean(dim=0) for label in classes])
    centred, count = means - means.mean(dim=0), len(classes)
    # With Σ_B = MᵀM/C, tr(Σ_W Σ_B⁺)/C is the mean of |residual M⁺|².
    residuals = features - means[labels - classes.start]
    spread = residuals @ torch.linalg.pinv(centred, rtol=RANK_TOLERANCE**0.5)
    gaps = (F.normalize(centred) @ F.normalize(centred).T + 1 / (count - 1)).abs().fill_diagonal_(0)
    return {"nc1": spread.square().sum(dim=1).mean(), "nc2": gaps.sum() / (count * (count - 1))}


def separation(head: Tensor, labels: Tensor, classes: range) -> dict[str, Tensor]:
    """D_t and its bounds, in the space of the head's scores, under their pooled covariance Σ_t.

    In the whole feature space ES_t would be 0 everywhere, as it halves with every two dimensions.
    """
    counts = labels.bincount()[:, None]
    means = head.new_zeros(len(counts), len(classes)).index_add_(0, labels, head) / counts
    own, inside = _among(labels, classes), _among(torch.arange(len(counts)), classes)
    residuals = head[own] - means[labels[own]]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
    kept = variances > RANK_TOLERANCE * variances[-1]
    if not kept.any():  # one test image a class
        return {}
    whiten = axes[:, kept] / variances[kept].sqrt()
    points, means = head @ whiten, means @ whiten
    score = (-torch.cdist(points, means[inside]).square() / 2).exp().sum(dim=1)  # ES_t
    by_class = score.new_zeros(len(counts)).index_add_(0, labels, score) / counts[:, 0]
    across = torch.cdist(means[~inside], means[inside])
    nearest, anchor = across.min(dim=1)  # c_0(c')
    within = torch.cdist(means[inside], means[inside])[anchor].sum(dim=1)
    return {
        "separation": by_class[inside].mean() - by_class[~inside].mean(),
        "lemma5": across.sum(dim=1).mean() / 2,
        "theorem1": (len(classes) * nearest + within).mean() / 2,
    }


def _among(labels: Tensor, classes: range) -> Tensor:
    return (classes.start <= labels) & (labels < classes.stop)
