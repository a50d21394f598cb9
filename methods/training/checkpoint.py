"""A learner's state between two tasks, with the records so far. It holds no pickles."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from methods.files import replacing
from methods.hashing import digest
from methods.learner import Learner
from methods.training.record import Record

Records = dict[str, Record]  # by cell id
_RECORDS = TypeAdapter(Records)


def save(path: Path, learner: Learner[Any], records: Records) -> None:
    metadata = {
        "run": _run_digest(records),
        "tasks_done": str(learner.tasks_done),
        "records": _RECORDS.dump_json(records).decode(),
    }
    state = {name: tensor.contiguous() for name, tensor in learner.state_dict().items()}
    with replacing(path) as partial:
        save_file(state, partial, metadata)


def resume(path: Path, learner: Learner[Any], records: Records) -> Records:
    """Restore `learner` and return its records, if `path` is a whole checkpoint of this run."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if metadata["run"] != _run_digest(records):
                return records
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError):
        return records
    learner.restore(state, int(metadata["tasks_done"]))
    return _RECORDS.validate_json(metadata["records"])


def _run_digest(records: Records) -> str:
    return digest([(cell, each.fingerprint, each.environment) for cell, each in records.items()])
