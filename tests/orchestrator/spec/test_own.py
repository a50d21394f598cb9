"""A user's method in several files."""

import os
import subprocess
import sys

import pytest

import orch
from tests.processes import finished

READ = "sign = __import__('numpy').loadtxt(__file__[:-7] + 'assets/sign.txt').item()"
SIGNED = """
def score(self, images, options):
    %s
    return Scores({"prototype": sign * super().score(images, options).readouts["prototype"]})
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def last(path, results):
    return orch.load_metrics(path, results=results)["last"].tolist()


@pytest.mark.parametrize(
    ("above", "inside", "file", "others"),
    [
        ("import helper", "sign = helper.sign", "helper.py", {}),
        ("", "from helper import sign", "helper.py", {}),
        ("from .helper import sign", "", "helper.py", {}),
        ("import importlib", "sign = importlib.import_module('hel' + 'per').sign", "helper.py", {}),
        ("import kit.signs", "sign = kit.signs.sign", "kit/signs.py", {}),
        ("", "from kit import sign", "kit/deep.py", {"kit/__init__.py": "from .deep import *"}),
        ("from methods.signs import sign", "", "methods/signs.py", {"methods/__init__.py": ""}),
        (
            "import sys; sys.path.append(__file__[:-7] + 'lib')\nfrom far import sign",
            "",
            "lib/far.py",
            {},
        ),
    ],
    ids=["top", "lazy", "relative", "computed", "folder", "package", "methods", "sys.path"],
)
def test_an_edited_helper_is_noticed_and_run(
    above, inside, file, others, mine, run, results, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(tmp_path, others | {file: "sign = 1"})
    path = mine(SIGNED % inside, above)
    assert not run(path).failed
    assert last(path, results)[0] > 50
    write(tmp_path, {file: "sign = -1"})
    assert f"{file.removeprefix('lib/')} changed" in str(orch.plan(path, results=results))
    run(path)
    assert last(path, results)[0] < 10


@pytest.mark.parametrize(
    ("above", "inside"), [(READ, ""), ("", READ)], ids=["on import", "as it runs"]
)
def test_an_edited_file_that_it_reads_is_noticed(above, inside, mine, run, results, tmp_path):
    write(tmp_path, {"assets/sign.txt": "1"})
    run(path := mine(SIGNED % inside, above))
    assert len(orch.plan(path, results=results).done) == 1
    write(tmp_path, {"assets/sign.txt": "-1"})
    assert "(file assets/sign.txt changed)" in str(orch.plan(path, results=results))
    assert "†" not in str(run(path))
    assert last(path, results)[0] < 10
    write(tmp_path, {"assets/sign.txt": "-1\n"})
    assert orch.accept(path, results=results).accepted
    assert run(path).trained == []


def test_its_own_scratch_files_make_nothing_stale(mine, run):
    body = """
    def learn(self, task):
        with open(__file__ + ".log", "a") as log:
            print(task.index, file=log)
        open(__file__ + ".log").close()
        torch.save(torch.rand(1), __file__ + ".pt")
        torch.load(__file__ + ".pt")
        os.remove(__file__ + ".pt")
        super().learn(task)
    """
    report = run(mine(body, "import os", "seed: [1, 2]"))
    assert len(report.trained) == 2
    assert "†" not in str(report)


def test_a_neighbour_that_it_does_not_import_is_none_of_its_code(mine, run, results, tmp_path):
    run(path := mine())
    write(tmp_path, {"plots.py": "raise SystemExit"})
    assert len(orch.plan(path, results=results).done) == 1


@pytest.mark.parametrize(("folder", "packages"), [("code", []), ("a/b", ["a", "a/b"])])
def test_it_imports_from_the_root_of_its_project(folder, packages, mine, tmp_path):
    text = mine(above="import utils.maths").read_text().replace("mine.py", f"../{folder}/mine.py")
    files = {"specs/toy.yaml": text, f"{folder}/mine.py": (tmp_path / "mine.py").read_text()}
    write(tmp_path, files | {"utils/maths.py": ""} | {f"{it}/__init__.py": "" for it in packages})
    assert len(orch.plan(tmp_path / "specs/toy.yaml").to_do) == 1


def test_a_project_can_move(mine, run, results, tmp_path):
    write(tmp_path, {"helper.py": "sign = 1"})
    run(path := mine(above="import helper"))
    moved = {name: (tmp_path / name).read_text() for name in ("helper.py", "mine.py", path.name)}
    write(tmp_path / "moved v1.2", moved)
    assert len(orch.plan(tmp_path / "moved v1.2" / path.name, results=results).done) == 1


def test_workers_get_each_methods_own_files_with_none_on_the_disk(mine, spec, results, tmp_path):
    """The first method deletes them all."""
    inside = "shutil.rmtree(__file__.rsplit('/', 2)[0], True); from helper import sign"
    mine(SIGNED % inside, "import shutil")
    text = (tmp_path / "mine.py").read_text()
    for name, sign in (("Up", 1), ("Down", -1)):
        files = {"mine.py": text.replace("Mine", name), "helper.py": f"sign = {sign}"}
        write(tmp_path / "code" / name, files)
    path = spec("main: {method: ['code/Up/mine.py:Up', 'code/Down/mine.py:Down']}")
    done = finished("run", path, "--results", results, "--workers", 1)
    assert done.returncode == 0, done.stderr
    rows = [line.split("|") for line in done.stdout.splitlines() if line.startswith("|")]
    up, down = (float(row[3].strip(" *†")) for row in rows[2:])
    assert up > 50 > 10 > down


def test_loading_a_spec_tells_no_other_spec_of_its_method(mine, spec):
    orch.plan(mine())
    with pytest.raises(orch.InputError, match='unknown method "mine"'):
        orch.plan(spec("main: {method: mine}"))


def test_a_users_own_packages_do_not_shadow_ours(tmp_path):
    write(tmp_path, {"methods/__init__.py": "1 / 0", "orchestrator/__init__.py": "1 / 0"})
    command = [sys.executable, "-c", "import orch; print(orch.methods('god')[0].name)"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"god\n"
