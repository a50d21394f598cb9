from textwrap import dedent, indent
from unittest.mock import patch

import pytest
from hypothesis import settings

import orch
from orch.loopback import stay_on_loopback
from orch_methods.training import checkpoint
from tests.toys import toy_spec, write_folder

stay_on_loopback()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("ORCH_CACHE_GB", raising=False)
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Eight classes, with 8 training and 6 test images each. Not to be changed."""
    return write_folder(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def spec(tmp_path, data):
    """Writes toy.yaml and returns its path."""

    def write(experiments, more="", data=data):
        path = tmp_path / "toy.yaml"
        path.write_text(toy_spec(data, experiments, more))
        return path

    return write


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def run(results):
    return lambda path, **more: orch.run(path, **{"results": results, "in_process": True} | more)


@pytest.fixture
def mine(tmp_path, spec):
    """Writes mine.py, a SimpleCIL with more in its class and above it, and returns its spec."""

    def write(body="pass", above="", keys="", **more):
        (tmp_path / "mine.py").write_text(
            "import torch\nfrom orch.method import *\n"
            f"{dedent(above)}\nclass Mine(learner_class('simplecil')):\n"
            + indent(dedent(body), "    ")
        )
        return spec(f"main: {{method: 'mine.py:Mine', {keys}}}", **more)

    return write


@pytest.fixture(autouse=True)
def usual_checkpoints():
    """The tests' slow method changes how often they are written."""
    with patch.object(checkpoint, "SECONDS", checkpoint.SECONDS):
        yield
