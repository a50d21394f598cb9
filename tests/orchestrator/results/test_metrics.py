import pytest

from orch.results.metrics import METRICS, by_readout, summary
from orch_methods.training.record import Entry


def rows(*entries):
    return by_readout([Entry("r", *entry) for entry in entries])["r"]


def test_metrics_of_a_matrix_worked_by_hand():
    matrix = rows(
        (1, 1, 40, 40, 50),
        *[(2, 1, 45, 50, 50), (2, 2, 4, 6, 10)],
        *[(3, 1, 30, 45, 50), (3, 2, 5, 5, 10), (3, 3, 40, 40, 40)],
    )
    expected = {
        "average": (80 + 4900 / 60 + 75) / 3,
        "last": 75,
        "average_task_mean": (80 + 65 + 70) / 3,
        "last_task_mean": 70,
        "average_task_aware": (80 + 5600 / 60 + 90) / 3,
        "last_task_aware": 90,
        "average_task_mean_task_aware": 80,
        "last_task_mean_task_aware": 80,
        "forgetting": (30 - 10) / 2,
        "backward_transfer": (-20 + 10) / 2,
    }
    assert summary(matrix) == pytest.approx(expected)
    assert list(expected) == list(METRICS)


def test_one_task_has_no_forgetting():
    assert "forgetting" not in summary(rows((1, 1, 3, 3, 4)))
