import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

import orch
from orch.reporting.estimates import holm, paired_p

pytestmark = pytest.mark.usefixtures("charts")

THREE = "main: {method: [finetune, simplecil, god], seed: [1, 2]}"


def entries(report, metric="average"):
    frame = pd.read_csv(report.folder / "report/t.csv")
    return frame[frame.metric == metric].set_index(frame.columns[0])


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_keeps_the_order_and_lies_between_no_correction_and_bonferroni(values):
    pairs = sorted(zip(values, holm(values), strict=True))
    assert [corrected for _, corrected in pairs] == sorted(holm(values))
    assert all(p <= corrected <= min(1, len(values) * p) for p, corrected in pairs)


def test_differences_that_do_not_vary_are_not_tested():
    assert paired_p([2.0]) is paired_p([0.1 + 0.2, 0.3]) is None


def test_a_missing_baseline_withholds_the_gain(spec, reported):
    path = spec(THREE, "tables: {t: {experiment: main, ours: GOD}}")
    table = entries(reported(path, skip=lambda cell: (cell.method, cell.seed) == ("finetune", 2)))
    assert table.status.tolist() == ["missing", "ok", "ok"]
    assert table["mean"].isna().tolist() == [True, False, False]
    assert table.gain.isna().all()


def test_an_unranked_row_is_neither_best_nor_a_baseline(spec, reported):
    def perfect(cell, record):
        if cell.method == "finetune":
            record.matrix = [entry._replace(correct=entry.total) for entry in record.matrix]

    path = spec(THREE, "tables: {t: {experiment: main, ours: god, unranked: finetune}}")
    table = entries(reported(path, change=perfect))
    assert (table["mean"].finetune, sorted(table.place.dropna())) == (100, [1, 2])
    assert table.gain.god == pytest.approx(table["mean"].god - table["mean"].simplecil)


def test_other_seeds_give_a_gain_but_no_paired_test(spec, reported):
    path = spec(
        "main: {method: simplecil, variants: {a: {seed: [1, 2]}, b: {seed: [1, 2, 3]}}}",
        "tables: {t: {experiment: main, rows: variant, ours: {variant: b}}}",
    )
    report = reported(path)
    assert entries(report).loc["b", ["gain", "p"]].isna().tolist() == [False, True]
    assert all(text in str(report) for text in ("(n=2)", "(n=3)", "2 to 3 seeds"))


def test_a_cost_that_older_results_lack_is_not_averaged_away(spec, reported):
    def older(cell, record):
        if cell.seed == 1 or cell.method == "god":
            record.costs = {}

    path = spec(THREE, "tables: {t: {experiment: main, metrics: peak_memory_mb}}")
    table = entries(reported(path, change=older), "peak_memory_mb")
    assert table.status.tolist() == ["missing", "missing", "not applicable"]


def test_a_missing_seed_stays_in_its_entry_when_only_results_tell_t(spec, reported, results):
    experiment = "main: {method: simplecil, increment: 4, seed: [1, 2]}"
    reported(spec(experiment), skip=lambda cell: cell.seed == 1)
    report = orch.report(spec(experiment, data=results / "gone"), results=results)
    assert str(report).count("missing (1 of 2)") == 2


def test_runs_that_share_a_seed_or_an_order_are_not_independent_pairs(spec, reported, results):
    path = spec(
        "main: {method: [simplecil, god], seed: [1, 2, 3], order_seed: [4, 5, 6, 7]}",
        "tables: {t: {experiment: main, ours: god}}",
    )
    found = entries(reported(path)).p.god
    runs = orch.load_metrics(path, results=results).query("headline")
    means = (runs.groupby(["method", axis]).average.mean() for axis in ("seed", "order_seed"))
    assert found == pytest.approx(max(ttest_rel(it.god, it.simplecil).pvalue for it in means))
