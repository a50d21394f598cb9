import pandas as pd
import pytest

import orch
from tests.orchestrator.reporting.invented import invent

pytestmark = pytest.mark.acceptance


def test_a_report_of_2000_cells_is_complete(spec, results):
    """MLflow gives 1,000 runs a page."""
    path = spec(f"main: {{method: [finetune, god], seed: {list(range(1000))}}}")
    invent(path, results)
    folder = orch.report(path, results=results).folder
    table = pd.read_csv(folder / "report/main.csv").query("metric == 'last'").set_index("method")
    assert table.n.to_dict() == {"finetune": 1000, "god": 1000}
    counts = pd.read_parquet(folder / "accuracy.parquet")
    final = counts.query("after_task == tasks and readout in ['linear', 'refined']")
    sums = final.groupby(["method", "seed"])[["correct", "total"]].sum()
    expected = (100 * sums.correct / sums.total).groupby("method").mean()
    assert table["mean"].to_dict() == pytest.approx(expected.to_dict())
