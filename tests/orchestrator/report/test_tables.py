import pandas as pd
import pytest

import orch


def rows_of(table):
    lines = [line for line in table.splitlines() if line.startswith("|")]
    return [[text.strip() for text in line[2:-2].split(" | ")] for line in lines[:1] + lines[2:]]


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
