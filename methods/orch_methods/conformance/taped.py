"""What a GPU's replay of a step would compute, on any device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from orch_methods.training.graphs import kind_of


class Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[tuple[Any, Any, Any]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags}
        assert not waits or _goes_ahead(func, args), f"{func} makes the host wait for the device"
        self.calls.append((func, (args, kwargs or {}), result))
        return result


def _goes_ahead(func: Any, args: Any) -> bool:
    """Indexing has to wait only if it is given a mask."""
    indexing = func is torch.ops.aten.index.Tensor
    return indexing and all(each is None or each.dtype != torch.bool for each in args[1])


class Taped:
    """Stands in for `step`. It runs two of each kind, then repeats their tensor operations."""

    def __init__(self, step: Callable[..., Tensor], parameters: Sequence[Tensor]) -> None:
        self._step, self._parameters = step, parameters
        self._seen: set[object] = set()
        self._tapes: dict[object, tuple[Sequence[Tensor], Tape, Tensor, list[Any]]] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if (kind := kind_of(inputs, self._parameters)) not in self._seen:
            self._seen.add(kind)
            return self._step(*inputs)
        if kind not in self._tapes:
            with Tape() as tape:
                value = self._step(*inputs)
            self._tapes[kind] = inputs, tape, value, [each.grad for each in self._parameters]
            return value
        first_inputs, tape, value, gradients = self._tapes[kind]
        anew = dict(zip(map(id, first_inputs), inputs, strict=True))

        def today(each: Any) -> Any:
            return anew.get(id(each), each) if isinstance(each, Tensor) else each

        with torch.no_grad():
            for func, given, result in tape.calls:
                args, kwargs = tree_map(today, given)
                found = tree_leaves(func(*args, **kwargs))
                anew.update(zip(map(id, tree_leaves(result)), found, strict=True))
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = anew.get(id(gradient))
        return anew[id(value)]
