"""A step's forward and backward pass as one CUDA graph. It is off unless ORCH_REPLAY is 1.

Most steps take a GPU less time than it takes Python to launch their kernels. A graph holds the
same kernels, and is launched with one call. It repeats nothing else that the loss does.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor


def replayed(step: Callable[..., Tensor], parameters: Sequence[Tensor]) -> Callable[..., Tensor]:
    wanted = os.environ.get("ORCH_REPLAY") == "1" and parameters[0].is_cuda
    return Replayed(step, parameters) if wanted else step


def kind_of(inputs: Sequence[Tensor], parameters: Sequence[Tensor]) -> object:
    """Steps of one kind share a recording."""
    return *(each.shape for each in inputs), *(each.requires_grad for each in parameters)


class _Graph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    value: Tensor
    gradients: list[Tensor | None]


class Replayed:
    """Stands in for `step`, which gives `parameters` their gradients and returns its loss.

    Each kind of step runs once as it is, which loads its kernels, and is recorded the next time.
    The loss and the gradients hold until the next call.
    """

    def __init__(self, step: Callable[..., Tensor], parameters: Sequence[Tensor]) -> None:
        self._step, self._parameters = step, parameters
        self._seen: set[object] = set()
        self._graphs: dict[object, _Graph] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if (kind := kind_of(inputs, self._parameters)) not in self._seen:
            self._seen.add(kind)
            return self._unrecorded(inputs)
        if kind not in self._graphs:
            self._graphs[kind] = self._record(inputs)
        graph = self._graphs[kind]
        for fixed, given in zip(graph.inputs, inputs, strict=True):
            fixed.copy_(given)
        graph.kernels.replay()
        for parameter, gradient in zip(self._parameters, graph.gradients, strict=True):
            parameter.grad = gradient
        return graph.value

    def _unrecorded(self, inputs: Sequence[Tensor]) -> Tensor:
        self._graphs.clear()  # or a step's memory would be needed twice
        usual = torch.cuda.current_stream()
        _stream().wait_stream(usual)
        with torch.cuda.stream(_stream()):
            value = self._step(*inputs)
        usual.wait_stream(_stream())
        return value

    def _record(self, inputs: Sequence[Tensor]) -> _Graph:
        kernels, fixed = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
        memory = next((graph.kernels.pool() for graph in self._graphs.values()), None)
        with torch.cuda.graph(kernels, memory, _stream()):
            value = self._step(*fixed)
        return _Graph(kernels, fixed, value, [parameter.grad for parameter in self._parameters])


@cache
def _stream() -> torch.cuda.Stream:
    """The default stream cannot be recorded, and cuBLAS keeps memory for each that it meets."""
    return torch.cuda.Stream()
