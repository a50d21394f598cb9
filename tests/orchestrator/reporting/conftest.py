import pytest

import orch
from orch.reporting import write
from tests.orchestrator.reporting.invented import invent


@pytest.fixture
def reported(results):
    """Invents a spec's results, and writes its report."""

    def report(path, profile=None, **how):
        invent(path, results, profile, **how)
        return orch.report(path, results=results, profile=profile)

    return report


@pytest.fixture
def charts(monkeypatch):
    """What would be drawn, by figure name. Drawing is most of a small report's time."""
    found = {}

    def keep(chart, png, pdf):
        found[png.stem] = chart
        png.write_bytes(b"")

    monkeypatch.setattr(write, "draw", keep)
    return found
