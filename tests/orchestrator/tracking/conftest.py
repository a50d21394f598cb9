import shutil
from pathlib import Path

import pytest

from orch.results.cells import CellFolder

STORED = Path(__file__).parents[1] / "results/formats/1/cells"


@pytest.fixture
def stored(results):
    """The results of two cells, which are also put in the results folder."""
    shutil.copytree(STORED, results / "cells")
    return [next(CellFolder(results, path.name).results()) for path in sorted(STORED.iterdir())]
