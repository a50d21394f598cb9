"""What a table or figure can show: how each quantity is headed and printed, and which way is up."""

from typing import NamedTuple

from orch.results.metrics import FORMS
from orch_methods.training.theory import THEORY

HIGHER, NEITHER, LOWER = 1, 0, -1


class Quantity(NamedTuple):
    heading: str
    title: str
    better: int = NEITHER
    style: str = ".2f"


def _accuracy(heading: str, title: str, form: str) -> Quantity:
    words = form.replace("_task_", " task-").split()
    heading += f" ({', '.join(words)})" if words else ""
    return Quantity(heading, f"{', '.join([title, *words])} (%)", HIGHER)


CURVES = {f"accuracy{form}": _accuracy("Accuracy", "Accuracy", form) for form in FORMS}
ACCURACIES = {
    **{f"average{form}": _accuracy("Avg.", "Average accuracy", form) for form in FORMS},
    **{f"last{form}": _accuracy("Last", "Last accuracy", form) for form in FORMS},
    "forgetting": Quantity("Forgetting", "Forgetting (points)", LOWER),
    "backward_transfer": Quantity("BWT", "Backward transfer (points)", HIGHER),
}
COSTS = {
    "seconds/learn": Quantity("Train (s)", "Training time (s)", LOWER, ",.1f"),
    "seconds/score": Quantity("Test (s)", "Evaluation time (s)", LOWER, ",.1f"),
    "peak_memory_mb": Quantity("Memory (MB)", "Peak memory (MB)", LOWER, ",.0f"),
    "trainable_parameters": Quantity("Trained", "Trainable parameters", LOWER, ",.0f"),
    "stored_parameters": Quantity("Stored", "Stored parameters", LOWER, ",.0f"),
    "stored_images": Quantity("Images", "Stored images", LOWER, ",.0f"),
}
_THEORY = {
    "auroc": ("AUROC", HIGHER, ".2f"),
    "fpr95": ("FPR95", LOWER, ".2f"),
    "routing": ("Routing", HIGHER, ".2f"),
    "nc1": ("NC1", LOWER, ",.3f"),
    "nc2": ("NC2", LOWER, ".3f"),
    "separation": ("Dₜ", HIGHER, ".3f"),
    "lemma5": ("Lemma 5", NEITHER, ",.1f"),
    "theorem1": ("Theorem 1", NEITHER, ",.1f"),
}
THEORIES = {
    f"theory/{name}": Quantity(_THEORY[name][0], meaning.replace("_t", "ₜ"), *_THEORY[name][1:])
    for name, meaning in THEORY.items()
}
KNOWN = CURVES | ACCURACIES | COSTS | THEORIES


def quantity(metric: str) -> Quantity:
    """Any other name is a method's own measure."""
    words = metric.replace("_", " ").capitalize()
    return KNOWN.get(metric, Quantity(words, words))
