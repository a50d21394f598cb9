"""What a method of your own is built from."""

from methods.components.geometry import cosines, prototypes
from methods.data.images import Images
from methods.learner import Context, Learner, Scores
from methods.options import Options
from methods.registry import learner_class
from methods.training.frozen import Frozen, evaluating, teacher
from methods.training.loop import train
from methods.training.stage import AdamOptions, SGDOptions
from methods.training.task import Task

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
