"""Every number of a report, worked out from accuracy.parquet with none of the report's code."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import orch
from tests.orchestrator.reporting.invented import invent
from tests.toys import toy_spec

POOLED = ["average", "last", "average_task_mean", "last_task_mean"]
METRICS = [*POOLED, *(f"{name}_task_aware" for name in POOLED), "forgetting", "backward_transfer"]
EXPERIMENTS = """main: {method: [finetune, simplecil, god], increment: [3, 4], seed: [1, 2, 3]}
  margins: {method: god, seed: [1, 2, 3], params: {god: {margin: [0.3, 0.4]}}}"""
EXHIBITS = f"""\
tables:
  main: {{experiment: main, rows: [method, readout], columns: tasks, metrics: {METRICS}, ours: god}}
figures:
  curve: {{experiment: main, metrics: [accuracy, accuracy_task_mean_task_aware]}}
  matrix: {{kind: matrix, experiment: main}}
  margin: {{kind: sensitivity, experiment: margins, x: margin, metrics: last}}
  cost: {{kind: cost, experiment: main, x: seconds/learn}}
"""
HEADLINES = ["linear", "prototype", "refined"]
ROW = ["method", "readout"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data):
    root = tmp_path_factory.mktemp("recomputed")
    (path := root / "toy.yaml").write_text(toy_spec(data, EXPERIMENTS, EXHIBITS))
    invent(path, root)
    return orch.report(path, results=root).folder


@pytest.fixture(scope="module")
def counts(folder):
    frame = pd.read_parquet(folder / "accuracy.parquet")
    return frame.assign(margin=[json.loads(each).get("margin", 0) for each in frame.params])


def curves(run):
    total, found = run.pivot(index="after_task", columns="on_task", values="total"), {}
    for suffix in ("", "_task_aware"):
        right = run.pivot(index="after_task", columns="on_task", values=f"correct{suffix}")
        found[suffix] = 100 * right.sum(axis=1) / total.sum(axis=1)
        found[f"_task_mean{suffix}"] = 100 * (right / total).mean(axis=1)
    return pd.DataFrame(found)


def metrics(run):
    found = curves(run)
    r = run.assign(r=100 * run.correct / run.total)
    r = r.pivot(index="after_task", columns="on_task", values="r").to_numpy()
    return pd.Series(
        found.mean().add_prefix("average").to_dict()
        | found.iloc[-1].add_prefix("last").to_dict()
        | {"forgetting": np.mean(np.nanmax(r[:-1, :-1], axis=0) - r[-1, :-1])}
        | {"backward_transfer": np.mean(r[-1, :-1] - r.diagonal()[:-1])}
    )


@pytest.fixture(scope="module")
def runs(counts):
    return counts.groupby(["experiment", *ROW, "tasks", "margin", "seed"]).apply(metrics)


@pytest.fixture(scope="module")
def expected(runs):
    """By method, readout, tasks and metric."""
    seeds = runs.loc["main"].droplevel("margin").rename_axis(columns="metric").stack()
    seeds = seeds.unstack("seed")
    table = pd.DataFrame({"n": 3, "mean": seeds.mean(axis=1), "std": seeds.std(axis=1)})
    for (tasks, metric), column in table.groupby(["tasks", "metric"]):
        goodness = column["mean"] * (-1 if metric == "forgetting" else 1)
        table.loc[column.index, "place"] = goodness.round(2).rank(method="dense", ascending=False)
        ours, best = ("god", "refined", tasks, metric), goodness.drop("god").idxmax()
        table.loc[ours, "gain"] = table.loc[ours, "mean"] - table.loc[best, "mean"]
        table.loc[ours, "p"] = ttest_rel(seeds.loc[ours], seeds.loc[best]).pvalue
    p = table.p.dropna().sort_values()
    return table.assign(p_holm=(p * np.arange(len(p), 0, -1)).cummax().clip(upper=1))


def assert_same(path, expected):
    found = pd.read_csv(path).set_index(expected.index.names)[expected.columns]
    pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index(), check_dtype=False)


def test_the_csv(folder, expected):
    assert expected.p_holm.count() == 20
    assert_same(folder / "report/main.csv", expected)


def markdown_rows(folder):
    lines = re.findall(r"^\| (.*) \|$", (folder / "report/main.md").read_text(), re.M)[2:]
    marked = (
        re.sub(r"\*(\d.*?|-\d.*?)\*", r"2:\1", re.sub(r"\*\*(.*?)\*\*", r"1:\1", x)) for x in lines
    )
    return [[text.strip() for text in line.split("|")] for line in marked]


def latex_rows(folder):
    body = (folder / "report/main.tex").read_text().partition(r"\midrule")[2]
    body = re.sub(r"\\underline\{(.*?)\}", r"2:\1", re.sub(r"\\textbf\{(.*?)\}", r"1:\1", body))
    body = re.sub(r"\{\\scriptsize\\,\$\\pm\$\\,(.*?)\}", r" ± \1", body).replace("$", "")
    return [line.split(" & ") for line in re.findall(r"^(.*) \\\\$", body, re.M)]


def html_rows(folder):
    page = (folder / "report/index.html").read_text()
    body = page.partition("</thead>")[2].partition("</table>")[0]
    body = re.sub("</?small>|</[bu]>", "", body.replace("<b>", "1:").replace("<u>", "2:"))
    rows = re.findall("<tr>(.*?)</tr>", body, re.S)
    return [[unescape(text) for text in re.findall("<td.*?>(.*?)</td>", row)] for row in rows]


@pytest.mark.parametrize("rows_in", [markdown_rows, latex_rows, html_rows])
def test_the_printed_table(rows_in, folder, expected):
    def line(method, readout, text):
        return [text(expected.loc[method, readout, t, m]) for t in (3, 2) for m in METRICS]

    def entry(e):
        return f"{ {1: '1:', 2: '2:'}.get(e.place, '') }{e['mean']:.2f} ± {e['std']:.2f}"

    rows = [("finetune", "linear"), ("simplecil", "prototype")]
    rows += [("god", readout) for readout in ("refined", "all", "coarse")]
    assert [row[-20:] for row in rows_in(folder)] == [
        *(line(*row, entry) for row in rows),
        line("god", "refined", lambda e: f"{e.gain:+z.2f}"),
        line("god", "refined", lambda e: f"{e.p_holm:.3f}" if e.p_holm >= 1e-3 else "<0.001"),
    ]


def over_seeds(values):
    others = [name for name in values.index.names if name != "seed"]
    return values.groupby(others).agg(["count", "mean", "std"]).rename(columns={"count": "n"})


def test_a_default_table(folder, runs):
    values = runs.loc["margins", "god", "refined"][["average", "last"]]
    assert_same(
        folder / "report/margins.csv", over_seeds(values.rename_axis(columns="metric").stack())
    )


def test_the_figures(folder, counts, runs):
    plotted, main = folder / "report/plotted", counts.query("experiment == 'main'")
    main = main[main.readout.isin(HEADLINES)]
    lines = main.groupby(["method", "tasks", "seed"]).apply(curves)[["", "_task_mean_task_aware"]]
    lines = lines.add_prefix("accuracy").rename_axis(index={"after_task": "x"}, columns="metric")
    assert_same(plotted / "curve.csv", over_seeds(lines.stack()))

    entries = main.set_index(["method", "tasks", "seed", "after_task", "on_task"])
    assert_same(plotted / "matrix.csv", over_seeds(100 * entries.correct / entries.total))

    margins = runs.loc["margins", "god", "refined"]["last"].rename_axis(index={"margin": "x"})
    assert_same(plotted / "margin.csv", over_seeds(margins))

    cost = over_seeds(runs.loc["main"].query("readout in @HEADLINES").average.droplevel([1, 3]))
    seconds = records(folder, main).map(lambda record: record["seconds"]["learn"])
    assert_same(plotted / "cost.csv", cost.assign(x=over_seeds(seconds)["mean"]))


def records(folder, counts):
    cells = counts.groupby(["method", "tasks", "seed"]).cell.first()
    paths = cells.map(lambda cell: folder.parent / "cells" / cell / "cell.json")
    return paths.map(lambda path: json.loads(path.read_text())["record"])


def test_costs_and_theory_are_those_of_the_cells(folder, counts):
    stored = records(folder, counts.query("experiment == 'main'"))
    costs = stored.apply(
        lambda r: pd.Series({f"seconds/{k}": v for k, v in r["seconds"].items()} | r["costs"])
    )
    theory = stored.apply(lambda r: pd.DataFrame(r["theory"]).mean())
    for part, values in (("costs", costs), ("theory", theory.add_prefix("theory/"))):
        pooled = over_seeds(values.rename_axis(columns="metric").stack())
        assert_same(folder / "report" / part / "main.csv", pooled)
    for part, values in (("costs", costs), ("theory", theory)):
        each = pd.read_csv(folder / f"{part}.csv").query("experiment == 'main'")
        each = each.groupby(values.index.names)[values.columns].mean()
        pd.testing.assert_frame_equal(each, values, check_dtype=False)
