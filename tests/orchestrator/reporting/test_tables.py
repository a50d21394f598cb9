import shutil

import pandas as pd
import pytest

import orch
from orch_methods.registry import learner_class

pytestmark = pytest.mark.usefixtures("charts")


def rows_of(table):
    """Without the marks of the best and second best."""
    lines = [line for line in table.splitlines() if line.startswith("|")]
    return [
        [text.strip(" *") for text in line[2:-2].split(" | ")] for line in lines[:1] + lines[2:]
    ]


def table(path, results, name, **more):
    return rows_of(orch.run(path, results=results, in_process=True, **more).tables[name])


def test_the_default_table_is_the_mean_and_std_of_the_stored_counts(spec, results):
    path = spec("main: {method: [god, simplecil], seed: [1, 2, 3], increment: [3, 4]}")
    header, *body = table(path, results, "main")
    assert header == ["method", *(f"toy T={t} {m}" for t in (3, 2) for m in ("average", "last"))]
    counts = pd.read_parquet(results / "toy/accuracy.parquet")
    counts = counts[counts.readout.isin(["refined", "prototype"])]
    sums = counts.groupby(["method", "tasks", "seed", "after_task"])[["correct", "total"]].sum()
    seeds = (100 * sums.correct / sums.total).groupby(["method", "tasks", "seed"])
    for method, *entries in body:
        values = [each[method, t] for t in (3, 2) for each in (seeds.mean(), seeds.last())]
        assert entries == [f"{each.mean():.2f} ± {each.std():.2f}" for each in values]
    assert (results / "toy/report/main.md").exists()


def test_the_default_table_gives_every_other_axis_a_column(spec, results):
    path = spec("main: {method: [god, simplecil], params: {god: {top_k: [1, 2]}}}")
    labels = [row[:2] for row in table(path, results, "main")]
    assert labels == [["method", "top_k"], ["god", "1"], ["god", "2"], ["simplecil", "-"]]


def test_readouts_and_measures_can_be_tabled(spec, results):
    path = spec(
        "main: {method: [god, simplecil], params: {god: {top_k: 1}}}\n  again: {method: simplecil}",
        "tables: {t: {experiment: [main, again], rows: [readout], metrics: active_experts}}",
    )
    assert table(path, results, "t") == [
        ["readout", "active_experts"],
        ["refined", "1.00"],
        *([readout, "-"] for readout in ("all", "coarse", "prototype")),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rows: method", "tables.t: an entry would pool cells that differ in margin"),
        ("rows: margin, readout: [all, coarse]", "tables.t: .* differ in readout"),
        ("rows: [method, margn]", 'tables.t.rows: unknown axis "margn"; did you mean "margin"'),
        ("rows: margin, metrics: avrage", 'tables.t.metrics: .* did you mean "average"'),
        ("rows: margin, readout: nme", 'tables.t.readout: unknown readout "nme"'),
        ("rows: margin, ours: god", 'tables.t.ours: unknown axis of the rows "method"'),
        ("rows: margin, ours: {margin: 0.5}", 'tables.t.ours.margin: unknown value "0.5"'),
        ("where: {dataset: tox}", 'tables.t.where.dataset: .* did you mean "toy"'),
    ],
)
def test_a_bad_table_is_refused_before_training(keys, message, spec, results):
    experiment = "main: {method: god, params: {god: {margin: [0.3, 0.4]}}}"
    with pytest.raises(orch.InputError, match=f"toy.yaml:14: {message}"):
        orch.run(spec(experiment, f"tables: {{t: {{experiment: main, {keys}}}}}"), results=results)
    assert not results.exists()


def test_a_missing_seed_is_never_averaged_away(spec, results):
    orch.run(spec("main: {method: simplecil, seed: [1, 2]}"), results=results, in_process=True)
    report = orch.report(spec("main: {method: simplecil, seed: [1, 2, 3]}"), results=results)
    assert rows_of(report.tables["main"])[1] == ["simplecil", *["missing (1 of 3)"] * 2]


def test_a_table_that_mixes_precisions_says_so(spec, results):
    path = spec(
        "main: {variants: {a: {method: simplecil}, b: {method: finetune, precision: bfloat16}}}"
    )
    report = orch.run(path, results=results, in_process=True)
    assert "Cells differ in precision: bfloat16, float32." in str(report)


def test_a_table_that_mixes_class_orders_says_so(spec, results):
    path = spec("main: {method: simplecil, variants: {a: {seed: 1}, b: {seed: 2}}}")
    assert "differ in their class orders" in str(orch.run(path, results=results, in_process=True))


def test_names_stay_text(spec, results):
    path = spec('main: {method: simplecil, variants: {"a|b <i>*c*\\n_d_": }}')
    assert table(path, results, "main")[1][1] == r"a\|b \<i\>\*c\* \_d\_"


def test_a_profile_has_its_own_folder_and_says_so(spec, results):
    path = spec("main: {method: simplecil}", "profiles: {smoke: {defaults: {tasks: 1}}}")
    orch.run(path, results=results, profile="smoke", in_process=True)
    assert "(profile smoke)" in (results / "toy-smoke/report/main.md").read_text()
    assert not (results / "toy").exists()


def test_a_table_that_mixes_weights_or_splits_says_so(spec, reported):
    def other(cell, record):
        if cell.seed == 2:
            record.fingerprint |= {"weights": "other", "data": "other"}

    text = str(reported(spec("main: {method: simplecil, seed: [1, 2]}"), change=other))
    assert "Cells differ in the weights of test_vit.untrained." in text
    assert "Cells differ in the images or split of toy." in text


def test_a_footnote_marks_the_row_or_entries_that_it_is_true_of(spec, reported, monkeypatch):
    options = learner_class("god").Options
    monkeypatch.setattr(options, "footnotes", lambda self: ["It peeks"] * (self.top_k == 1))
    path = spec(
        "main: {method: god, params: {god: {top_k: [1, 2]}}}",
        "tables:\n  down: {experiment: main, rows: top_k}\n"
        "  across: {experiment: main, columns: top_k, metrics: last}",
    )
    report = reported(path)
    assert [row[0] for row in rows_of(report.tables["down"])] == ["top_k", "1 (a)", "2"]
    assert ["(a)" in text for text in rows_of(report.tables["across"])[1]] == [False, True, False]
    assert "(a) It peeks." in report.tables["down"]
    for name in ("down.tex", "down.csv", "index.html"):
        assert "It peeks" in (report.folder / "report" / name).read_text()


def test_a_stand_in_does_not_pass_for_the_benchmark(spec, reported):
    path = spec(
        "main: {method: simplecil, dataset: cars}",
        "profiles: {smoke: {datasets: {cars: {builtin: patterns, classes: 4}}}}",
    )
    whole, smoke = (
        (reported(path, p).folder / "report/main.tex").read_text() for p in (None, "smoke")
    )
    assert "Stanford Cars: official split." in whole
    assert "Stanford Cars" not in smoke
    assert "cars here is patterns (classes 4)." in smoke
    assert "(profile smoke)" in smoke


def test_latex_spells_methods_as_their_papers_do_unless_labelled(spec, reported):
    path = spec(
        "main: {method: [finetune, simplecil, god]}",
        "labels: {finetune: Naive, last: Final}\n"
        "tables: {t: {experiment: main, rows: [method, readout], readout: coarse}}",
    )
    report = reported(path)
    assert [row[0] for row in rows_of(report.tables["t"])] == [
        "method",
        "Naive",
        "simplecil",
        "god",
    ]
    lines = (report.folder / "report/t.tex").read_text().splitlines()
    rows = [line.split(" & ") for line in lines if " & " in line]
    assert [row[0] for row in rows] == ["Method", "Naive", "SimpleCIL", "GOD (coarse)"]
    assert rows[0][1:] == ["Avg.", r"Final \\"]


def test_a_label_for_nothing_is_refused(spec, results):
    with pytest.raises(orch.InputError, match=r'14: labels.margn: .* did you mean "margin"'):
        orch.plan(spec("main: {method: god}", "labels: {margn: m}"), results=results)


def test_a_renamed_table_or_figure_leaves_nothing_behind_but_the_users_files(spec, reported):
    def report(name):
        exhibits = f"tables: {{{name}: {{experiment: main}}}}\n"
        exhibits += f"figures: {{{name}_curve: {{experiment: main}}}}"
        return reported(spec("main: {method: simplecil}", exhibits)).folder / "report"

    folder = report("old")
    shutil.copy(folder / "old.tex", folder / "submitted.tex")
    report("new")
    assert not list(folder.rglob("old*"))
    assert {"new.tex", "new_curve.png", "submitted.tex"} <= {file.name for file in folder.iterdir()}
