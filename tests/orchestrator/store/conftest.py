import shutil
from pathlib import Path

import pytest

from orchestrator.store.cells import CellFolder

STORED = Path(__file__).parent / "formats" / "1" / "cells"


@pytest.fixture
def stored(results):
    """The results of two cells, which are also put in the results folder."""
    shutil.copytree(STORED, results / "cells")
    return [next(CellFolder(results, path.name).results()) for path in sorted(STORED.iterdir())]
