"""What a run measured, and what it was measured with."""

import inspect
import platform
import sys
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel

from orch_methods.backbones import compiling
from orch_methods.backbones.weights import weights_digest
from orch_methods.cell import Cell
from orch_methods.data.sources.dataset import Dataset
from orch_methods.hashing import code_digest
from orch_methods.registry import learner_class
from orch_methods.training.learner import Learner

# Raise this when a change outside a method's own module moves any result.
TRAINING_VERSION = 1

LIBRARIES = ("torch", "timm", "peft", "numpy", "pillow")


class Entry(NamedTuple):
    """One entry of an accuracy matrix. Tasks count from 1."""

    readout: str
    after_task: int
    on_task: int
    correct: int
    correct_task_aware: int
    total: int


class Record(BaseModel):
    matrix: list[Entry] = []
    measures: dict[str, list[float]] = {}
    """The method's own per-image numbers: a mean over the test images seen, after each task."""
    seconds: dict[str, float] = {}
    """Spent in `learn` and in `score`. Cells that share a training each report all of it."""
    costs: dict[str, float] = {}
    """`peak_memory_mb`, `trainable_parameters`, `stored_parameters` and `stored_images`."""
    theory: dict[str, list[float]] = {}
    """The theory metrics, after the last task."""
    dataset: str
    """Its sizes, and which split was found."""
    class_order: list[int | str]
    task_sizes: list[int]
    fingerprint: dict[str, str | None]
    environment: dict[str, str]
    threads: int


def fingerprint(cell: Cell, dataset: Dataset | None) -> dict[str, str | None]:
    """What a result depends on besides its cell's id. None stands for what is not at hand."""
    return {
        "data": dataset.digest if dataset else None,
        "weights": weights_digest(cell.backbone),
        "method code": _code_digest(learner_class(cell.method)),
        "training code": str(TRAINING_VERSION),
    }


def environment(device: torch.device, dtype: torch.dtype) -> dict[str, str]:
    """What can move a result by rounding."""
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "precision": str(dtype).removeprefix("torch."),
        "python": platform.python_version(),
        **({"compiled with": backend} if (backend := compiling.backend()) else {}),
        **{library: version(library) for library in LIBRARIES},
    }


@cache
def _code_digest(learner: type[Learner[Any]]) -> str:
    """Of the method's own module, and those of the methods that it is derived from."""
    bases = (base for base in learner.__mro__ if issubclass(base, Learner))
    modules = dict.fromkeys(sys.modules[base.__module__] for base in bases if base is not Learner)
    return code_digest("\n".join(map(inspect.getsource, modules)))
