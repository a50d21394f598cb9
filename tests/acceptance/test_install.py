"""Installs into a new environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.acceptance
ROOT = Path(__file__).parents[2]


def test_a_wheel_and_a_git_url_each_run_the_quick_start(tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def call(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    call(sys.executable, "-m", "venv", "venv")
    pip, orch = "venv/bin/pip", "venv/bin/orch"
    call(pip, "wheel", "--no-deps", ROOT)
    (wheel,) = tmp_path.glob("orch-*.whl")
    for number, source in enumerate((wheel, f"git+{ROOT.as_uri()}")):
        call(pip, "install", "--no-compile", source)
        copied = call(orch, "specs", f"specs{number}").split()
        assert {Path(each).name for each in copied} == {p.name for p in ROOT.glob("specs/*.yaml")}
        # The second install finds the first one's cells done, since its code is the same.
        assert "64.36" in call(orch, "run", f"specs{number}/quickstart.yaml")  # SimpleCIL's last
        call(pip, "uninstall", "--yes", "orch")
