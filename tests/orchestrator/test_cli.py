import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import orch
from orch.cli.app import app


def command(*words, before=""):
    """In a process of its own, as a user runs it."""
    program = f"import sys; {before}\nfrom orch.cli.app import app; app()"
    arguments = [sys.executable, "-c", program, *map(str, words)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=400)


def invoke(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def test_a_run_through_ray_then_again_without_it(spec, results, tmp_path):
    path = spec("main: {method: [god, simplecil], seed: [1, 2]}")
    first = command("run", path, "--results", results)
    assert first.returncode == 0, first.stderr
    assert "Ray worker" in first.stderr
    assert "task 2/2 epoch 2/2" in first.stderr
    assert first.stdout.strip() == (results / "toy/report/main.md").read_text().strip()

    orch.run(path, results=tmp_path / "here", in_process=True)
    on_ray = pd.read_parquet(results / "toy/accuracy.parquet")
    assert on_ray.equals(orch.load_accuracy(path, results=tmp_path / "here"))

    logs = {file: file.read_text() for file in results.glob("cells/*/log.txt")}
    blocked = "sys.modules.update(ray=None, timm=None, peft=None)"
    again = command("run", path, "--results", results, before=blocked)
    assert (again.returncode, again.stdout) == (0, first.stdout), again.stderr
    assert len(logs) == 4
    assert logs == {file: file.read_text() for file in logs}


@pytest.mark.parametrize("flags", [["--workers", "1"], ["--in-process"]])
def test_a_failed_cell_stops_no_other(flags, spec, results):
    path = spec("main: {method: [finetune, simplecil], params: {finetune: {lr: [1e30, 1e-3]}}}")
    outcome = invoke("run", path, "--results", results, *flags)
    assert outcome.exit_code == 1
    assert outcome.stdout.count("failed (1 of 1)") == 2
    assert "FloatingPointError: the loss is nan" in outcome.stderr.splitlines()[-1]
    assert "Traceback" not in outcome.output
    assert "Traceback" in next(results.glob("cells/*/error.txt")).read_text()
    planned = invoke("plan", path, "--results", results).stdout
    assert "2 done, 0 stale, 1 to do" in planned
    assert "failed with FloatingPointError" in planned


@pytest.mark.parametrize("verb", ["run", "plan"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image_size", "image_sise", "9: defaults.image_sise: unknown key"),
        ("tasks: 2", "tasks: two", "7: defaults.tasks: should be a valid integer"),
        ("path: /", "path: /absent/", "4: datasets.toy.path: no such folder"),
        ("tasks: 2", "tasks: 9", "7: defaults.tasks: more tasks than classes"),
        ("tasks: 2", "increment: 7", "7: defaults.increment: GOD's anchors need 2 to 64 classes"),
        ("    path", "    classes: 9\n    path", "4: datasets.toy.classes: the dataset has only 8"),
        (".untrained", "", "8: defaults.backbone: timm changes which weights"),
        ("shared_layers: 3", "shared_layers: 6", "11: defaults.params.all.shared_layers: 6 shared"),
    ],
)
def test_a_bad_spec_exits_2_naming_file_line_and_key(verb, old, new, message, spec, results):
    path = spec("main: {method: [simplecil, god], seed: [1, 2]}")
    path.write_text(path.read_text().replace(old, new))
    outcome = invoke(verb, path, "--results", results)
    assert outcome.exit_code == 2
    (line,) = outcome.stderr.splitlines()
    assert line.startswith(f"{path}:{message}")
    assert not results.exists()


def test_bad_usage_exits_2(spec, results):
    path = spec("main: {method: simplecil}")
    for words, message in [
        (["run", results / "absent.yaml"], "No such file"),
        (["run", path, "--profile", "smoke"], 'unknown profile "smoke"'),
        (["run", path, "--results", path], "cannot keep results in"),
        (["report", path, "--results", results], "holds no results"),
        (["methods", "dog"], 'unknown method "dog"'),
    ]:
        outcome = invoke(*words)
        assert (outcome.exit_code, message in outcome.stderr) == (2, True), outcome.stderr


def test_methods_shows_options_defaults_and_source():
    assert len(invoke("methods").stdout.splitlines()) == 30
    shown = invoke("methods", "GOD").stdout
    assert all(part in shown for part in ("CVPR 2026", "margin: 0.4", "refined (headline)"))
    assert "Defaults for vit on imagenet-r: " in invoke("methods", "ease").stdout


def test_help_imports_nothing_heavy():
    outcome = command("--help", before="sys.modules.update(torch=None, pandas=None, numpy=None)")
    assert (outcome.returncode, "plan" in outcome.stdout) == (0, True)
