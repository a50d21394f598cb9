import math

import pytest

import orch
from orch.reporting.figures import drawing

MARGINS = "main: {method: [god, simplecil], seed: [1, 2], params: {god: {margin: [0.5, 0.3, 0.4]}}}"


def test_each_experiment_gets_a_curve_that_is_drawn_only_when_it_changes(
    spec, reported, results, monkeypatch
):
    drawn, figure = [], drawing._figure
    monkeypatch.setattr(drawing, "_figure", lambda chart: drawn.append(chart) or figure(chart))
    png = reported(spec("main: {method: simplecil}")).figures["main"]
    assert png.read_bytes().startswith(b"\x89PNG")
    assert png.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    dates = {file: file.stat().st_mtime_ns for file in png.parent.rglob("*.*")}
    orch.report(spec("main: {method: simplecil}"), results=results)
    assert len(drawn) == 1
    assert dates == {file: file.stat().st_mtime_ns for file in dates}
    orch.report(spec("main: {method: simplecil, seed: [1993, 1]}"), results=results)
    assert drawn[1].warning == "1 of 1 entries lack results and are left out."


def test_a_sensitivity_curve_is_sorted_leaves_gaps_and_has_level_lines(spec, reported, charts):
    path = spec(MARGINS, "figures: {f: {kind: sensitivity, experiment: main, x: margin}}")
    reported(path, skip=lambda cell: cell.seed == 2 and getattr(cell.options, "margin", 0) == 0.4)
    ((title, (god, simplecil)),) = charts["f"].panels
    assert (title, god.label, simplecil.label) == ("toy, T = 2", "GOD", "SimpleCIL")
    curve, level = drawing._figure(charts["f"]).axes[0].lines
    assert curve.get_xdata().tolist() == [0.3, 0.4, 0.5]
    assert curve.get_ydata() == pytest.approx([god.mean[1], math.nan, god.mean[0]], nan_ok=True)
    assert level.get_ydata() == simplecil.mean * 2


def test_where_keeps_methods_that_lack_the_option(spec, reported, charts):
    reported(spec(MARGINS, "figures: {f: {kind: matrix, experiment: main, where: {margin: 0.3}}}"))
    assert [title for title, _ in charts["f"].panels] == [
        "GOD\ntoy, T = 2",
        "SimpleCIL\ntoy, T = 2",
    ]


def test_a_profile_is_named_in_the_image(spec, reported, charts):
    reported(spec("main: {method: simplecil}", "profiles: {smoke: }"), "smoke")
    assert drawing._figure(charts["main"]).get_suptitle() == "Profile smoke."


def test_only_takes_a_figure_and_the_page_keeps_the_rest(spec, reported, charts, results):
    path = spec(
        "a: {method: simplecil}\n  b: {method: god}\n  c: {method: finetune}",
        "figures: {f: {experiment: b}}",
    )
    reported(path, skip=lambda cell: cell.method == "finetune")
    report = orch.report(path, results=results, only="f")
    assert (list(report.tables), list(report.figures)) == (["b"], ["f"])
    page = (report.folder / "report/index.html").read_text()
    assert [name in page for name in ("SimpleCIL", "GOD", "Finetune")] == [True, True, False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("kind: curve", "f: an entry would pool cells that differ in margin; add it to lines or"),
        ("kind: sensitivity", "f: a sensitivity figure needs an x"),
        ("kind: pie", "f.kind: should be 'curve'"),
        ("x: margin", "f: a curve figure takes no x"),
        ("kind: sensitivity, x: margn", 'f.x: unknown axis "margn"; did you mean "margin"'),
        ("kind: cost, x: seconds", 'f.x: unknown cost "seconds"'),
        ("metrics: average", 'f.metrics: unknown curve "average"'),
        ("where: {margin: 0.45}", 'f.where.margin: unknown value "0.45"'),
        ("line: method", 'f.line: unknown key "line"; did you mean "lines"'),
    ],
)
def test_a_bad_figure_is_refused_before_training(keys, message, spec, results):
    with pytest.raises(orch.InputError, match=f"toy.yaml:14: figures.{message}"):
        orch.run(spec(MARGINS, f"figures: {{f: {{experiment: main, {keys}}}}}"), results=results)
    assert not results.exists()
