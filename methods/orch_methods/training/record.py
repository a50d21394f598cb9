"""What a run measured, and what it was measured with."""

import math
import platform
from importlib.metadata import version
from typing import Annotated, NamedTuple

import torch
from pydantic import BaseModel, BeforeValidator

from orch_methods.backbones import compiling
from orch_methods.identity import Fingerprint

LIBRARIES = ("torch", "timm", "peft", "numpy", "pillow")

Measure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""JSON has null for a number that is not finite."""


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
    measures: dict[str, list[Measure]] = {}
    """The method's own per-image numbers: a mean over the test images seen, after each task."""
    seconds: dict[str, float] = {}
    """Spent in `learn` and in `score`. Cells that share a training each report all of it."""
    costs: dict[str, float] = {}
    """`peak_memory_mb`, `trainable_parameters`, `stored_parameters` and `stored_images`."""
    theory: dict[str, list[float]] = {}
    """The theory metrics, after the last task."""
    warnings: list[str] = []
    """What could not be measured."""
    dataset: str
    """Its sizes, and which split was found."""
    class_order: list[int | str]
    task_sizes: list[int]
    fingerprint: Fingerprint
    environment: dict[str, str]
    threads: int


def environment(device: torch.device, dtype: torch.dtype) -> dict[str, str]:
    """What can move a result by rounding."""
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "precision": str(dtype).removeprefix("torch."),
        "python": platform.python_version(),
        **({"compiled with": backend} if (backend := compiling.backend()) else {}),
        **{library: version(library) for library in LIBRARIES},
    }
