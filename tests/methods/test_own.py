"""The how-to's method, as it is written there."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import orch
from orch_methods.conformance import checks
from orch_methods.conformance.toy import Toy
from tests.processes import finished

HOW_TO = (Path(__file__).parents[2] / "docs/own-method.md").read_text()
PROBE, SPEC = (re.search(f"```{kind}\n(.*?)```", HOW_TO, re.S)[1] for kind in ("python", "yaml"))


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    return tmp_path / "probe.py"


@pytest.mark.acceptance
def test_the_how_to_works_as_written(probe):
    probe.with_name("mine.yaml").write_text(SPEC)
    for line in re.search("```sh\n(.*?)```", HOW_TO, re.S)[1].splitlines():
        command = [sys.executable, "-m", *line.partition("#")[0].split()]
        done = subprocess.run(command, cwd=probe.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert (
        len(orch.load_metrics(probe.with_name("mine.yaml"), results=probe.parent / "results")) == 3
    )


def test_a_change_to_its_code_makes_its_results_stale(probe, spec, results):
    path = spec("main: {method: 'probe.py:Probe', params: {Probe: {per_class: 2}}}")
    orch.run(path, results=results, in_process=True, quiet=True)
    probe.write_text(PROBE + "# a comment\n")
    assert len(orch.plan(path, results=results).done) == 1
    probe.write_text(PROBE.replace("[:, :seen], labels)", "[:, :seen], labels) * 2"))
    assert len(orch.plan(path, results=results).stale) == 1


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("absent.py:Probe", PROBE, "cannot read .*absent.py: No such file"),
        ("probe.py:Prob", PROBE, 'did you mean "Probe"'),
        ("probe.py:Probe", "\n1 / 0", "probe.py:2: ZeroDivisionError"),
        ("probe.py:Probe", "def", "SyntaxError"),
        ("probe.py:Probe", PROBE.replace("def score", "def scores"), "Probe lacks score"),
        ("probe.py:GOD", PROBE, 'the id "god" is taken'),
    ],
    ids=range(6),
)
def test_a_fault_in_the_file_is_named(name, code, message, probe, spec):
    probe.write_text(code)
    with pytest.raises(orch.InputError, match=f"13: experiments.main.method: .*{message}"):
        orch.plan(spec(f"main: {{method: '{name}'}}"))


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (checks.learns, "[:, :seen], labels)", "[:, :seen], labels) * 0"),
        (checks.repeats, "seen], labels)", "seen], labels) * __import__('random').random()"),
        (
            checks.ignores_the_batch,
            "self.head(features)[:, : self",
            "self.head(features - features.mean(0))[:, : self",
        ),
        (
            checks.resumes,
            "        def loss(features, labels):",
            "        def loss(features, labels):"
            "\n            self.n = getattr(self, 'n', 0) + 1"
            "\n            features = features / self.n",
        ),
        (
            checks.keeps_to_its_budget,
            "        stage =",
            "        self.old = [*getattr(self, 'old', []), task.images]"
            "\n        [images.plain(range(len(images))) for images in self.old]\n        stage =",
        ),
        (
            checks.takes_any_tasks,
            ": self.classes_seen]",
            ": self.context.task_sizes[0] * self.tasks_done]",
        ),
        (checks.heeds_every_option, "    lr: float", "    idle: int = 1\n    lr: float"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_check_catches_its_fault(check, right, wrong, probe, data, tmp_path):
    assert right in PROBE
    probe.write_text(PROBE.replace(right, wrong))
    with pytest.raises((AssertionError, ValueError)):
        check(Toy(f"{probe}:Probe", "vit", data), tmp_path / "scratch")


@pytest.mark.parametrize(
    ("factor", "fault"),
    [
        ("next(self.steps)", "with replayed steps, these differ"),
        ("labels.max().item()", "makes the host wait"),
        ("features[labels > 0].sum()", "makes the host wait"),
    ],
)
def test_a_loss_is_replayed_only_if_its_own_class_says_that_it_can_be(
    factor, fault, probe, data, tmp_path
):
    code = PROBE.replace("seen], labels)", f"seen], labels) * {factor}")
    code = code.replace(
        "        stage =", "        self.steps = iter(range(1, 99))\n        stage ="
    )
    code = code.replace("    readouts =", "    replayable = True\n    readouts =")
    probe.write_text(f"{code}\nclass Derived(Probe): pass")
    with pytest.raises(AssertionError, match=fault):
        checks.replays(Toy(f"{probe}:Probe", "vit", data), tmp_path)
    checks.replays(Toy(f"{probe}:Derived", "vit", data), tmp_path)


def test_a_memory_over_its_budget_fails_the_cell(probe, spec, results):
    probe.write_text(PROBE.replace("per_class * classes", "per_class * classes - 1"))
    path = spec("main: {method: 'probe.py:Probe'}")
    (reason,) = orch.run(path, results=results, in_process=True, quiet=True).failed.values()
    assert "the memory holds 20 images, and its budget is 19" in reason


@pytest.mark.parametrize(
    "where", [["--in-process"], pytest.param([], marks=pytest.mark.acceptance)], ids=["here", "ray"]
)
def test_registered_methods_run_and_are_watched(where, tmp_path, spec, results, monkeypatch):
    installed = {
        "probe.py": PROBE,
        "lab/__init__.py": "import os\nos.environ['LAB'] = 'ready'",
        "lab/probe.py": PROBE + "import os\nfrom .helper import NAME\nos.environ[NAME]",
        "lab/helper.py": "NAME = 'LAB'",
        "lab-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: lab\nVersion: 1",
        "lab-1.dist-info/entry_points.txt": (
            "[orch.methods]\nMy-Module = probe:Probe\nMy-Package = lab.probe:Probe"
        ),
    }
    site = tmp_path / "site-packages"
    for name, text in installed.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    words = spec("main: {method: [my_module, my_package]}"), "--results", results
    done = finished("run", *words, *where)
    assert done.returncode == 0, done.stderr
    (site / "lab/helper.py").write_text("NAME = 'PATH'")
    planned = finished("plan", *words).stdout
    assert "1 done, 1 stale" in planned
    assert "stale (lab/helper.py changed): my_package" in planned
