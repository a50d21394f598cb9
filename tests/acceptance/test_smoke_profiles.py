"""The papers' specs in miniature, through Ray."""

from pathlib import Path

import pandas as pd
import pytest

import orch

pytestmark = pytest.mark.acceptance
SPECS = Path(__file__).parents[2] / "specs"


@pytest.mark.parametrize(
    ("spec", "tables", "figures"),
    [
        ("paper_tables", [f"table{n}" for n in range(1, 6)], ["figure1", "figure2"]),
        ("proceed_tables", ["table7"], ["figure8", "figure9_alpha", "figure9_lambda"]),
    ],
)
def test_every_table_and_figure_is_written_whole(spec, tables, figures, results):
    report = orch.run(SPECS / f"{spec}.yaml", results=results, profile="smoke", quiet=True)
    assert not report.failed
    assert set(tables) <= report.tables.keys()
    for table in report.tables:
        entries = pd.read_csv(report.folder / "report" / f"{table}.csv")
        assert entries["mean"].notna().all(), table
    for figure in figures:
        assert report.figures[figure].with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert not (report.folder / "report/published").exists()
