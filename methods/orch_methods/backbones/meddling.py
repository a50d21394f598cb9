"""What a method may have done to a network, besides changing its weights."""

from torch import nn
from torch.nn.modules import module as every_module

from orch_methods.code.opened import PREFIX


def is_watched(layer: nn.Module) -> bool:
    """Whether a method could tell if this layer were skipped, or given fewer tokens."""
    everywhere = every_module._global_forward_hooks | every_module._global_forward_pre_hooks
    return bool(
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or "forward" in vars(layer)
        or (isinstance(layer, nn.Dropout) and layer.p)
        or (everywhere and any(map(_is_a_methods, everywhere.values())))
    )


def refuse_patches(network: nn.Module) -> None:
    """A change to a class would reach the shared features, and the worker's other cells."""
    kinds = {kind for layer in network.modules() for kind in type(layer).__mro__}
    places = {
        f"{kind.__name__}.{name}": each for kind in kinds for name, each in vars(kind).items()
    }
    for hooks in (every_module._global_forward_hooks, every_module._global_forward_pre_hooks):
        places |= {f"torch's global hook {number}": hook for number, hook in hooks.items()}
    for place, function in places.items():
        if _is_a_methods(function):
            raise RuntimeError(
                f"{function.__code__.co_filename} has set {place} for every network in this "
                "process; change the layers of context.backbone instead"
            )


def _is_a_methods(function: object) -> bool:
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith(PREFIX)
