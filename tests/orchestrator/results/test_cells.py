import json
import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import orch
from orch.results.cells import FORMAT

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_results_of_every_format_open_whole(number, tmp_path):
    """Each folder was written by the first release of its format. Never rewrite one."""
    folder = shutil.copytree(FORMATS / str(number), tmp_path / "old")
    report = orch.report(folder / "spec.yaml", results=folder)
    assert "missing" not in str(report)
    found = orch.load_accuracy(folder / "spec.yaml", results=folder)
    expected = pq.read_table(FORMATS / str(number) / "expected.parquet").to_pandas()
    expected = expected.drop(columns="stale", errors="ignore")
    assert found[expected.columns].equals(expected)


def test_results_of_0_2_0_stay_current_unless_a_fix_may_have_moved_them(tmp_path):
    folder = shutil.copytree(FORMATS.with_name("release-0.2.0"), tmp_path / "old")

    def stale():
        planned = orch.plan(folder / "spec.yaml", results=folder)
        assert not planned.to_do
        return [cell.method for cell in planned.stale]

    assert stale() == ["hooked"]
    orch.accept(folder / "spec.yaml", results=folder)
    with (folder / "mine.py").open("a") as file:
        file.write("EDITED = True")
    assert stale() == ["mine"]


@pytest.fixture
def stored(spec, results):
    path = spec("main: {method: simplecil}")
    orch.run(path, results=results, in_process=True)
    return path, next(results.glob("cells/*/accuracy.parquet"))


def test_a_damaged_result_is_trained_again_and_kept(stored, results, capsys):
    path, file = stored
    damaged = file.read_bytes()[:-50]
    file.write_bytes(damaged)
    assert len(orch.run(path, results=results, in_process=True).trained) == 1
    assert [old.read_bytes() for old in file.parent.glob("superseded/*")] == [damaged]
    assert "is damaged; training again" in capsys.readouterr().err


@pytest.mark.parametrize(("seconds_later", "kept"), [(-1, False), (1, True)])
def test_a_finished_cell_keeps_only_checkpoints_that_came_after_it(
    seconds_later, kept, stored, results
):
    """Later ones are those of another spec, whose data differs."""
    path, file = stored
    checkpoint = file.with_name("checkpoints") / "task-1"
    checkpoint.parent.mkdir()
    checkpoint.touch()
    os.utime(checkpoint, (file.stat().st_mtime + seconds_later,) * 2)
    orch.run(path, results=results, in_process=True)
    assert checkpoint.parent.exists() == kept


def test_a_result_from_a_later_release_is_left_alone(stored, results):
    path, file = stored
    later = {"orch": json.dumps({"format": FORMAT + 1})}
    pq.write_table(pq.read_table(file).replace_schema_metadata(later), file)
    with pytest.raises(orch.InputError, match="upgrade orch"):
        orch.run(path, results=results)
