"""What a method of your own is built from. Its public name is `orch.method`."""

from orch_methods.data.images import Images
from orch_methods.options import Options
from orch_methods.parts.geometry import cosines, prototypes
from orch_methods.registry import learner_class
from orch_methods.training.frozen import Frozen, evaluating, teacher
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import train
from orch_methods.training.stage import AdamOptions, SGDOptions
from orch_methods.training.task import Task

__all__ = [
    "AdamOptions",
    "Context",
    "Frozen",
    "Images",
    "Learner",
    "Options",
    "SGDOptions",
    "Scores",
    "Task",
    "cosines",
    "evaluating",
    "learner_class",
    "prototypes",
    "teacher",
    "train",
]
