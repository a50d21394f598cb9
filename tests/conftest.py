from unittest.mock import patch

import pytest
from hypothesis import settings

from orch.loopback import stay_on_loopback
from orch_methods.registry import METHODS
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


@pytest.fixture(autouse=True)
def own_methods_are_forgotten():
    with patch.dict(METHODS), patch.object(checkpoint, "SECONDS", checkpoint.SECONDS):
        yield
