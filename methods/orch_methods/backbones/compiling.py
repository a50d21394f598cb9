"""torch.compile for a backbone's blocks. It is off unless ORCH_COMPILE names a backend."""

import os
from collections.abc import Iterable

import torch
from torch import nn

GRAPHS = 64  # for one kind of block: by its adapters, by training or testing, by batch shape


def backend() -> str | None:
    return os.environ.get("ORCH_COMPILE") or None


def compile_blocks(blocks: Iterable[nn.Module]) -> None:
    """Block by block, so that alike blocks share a graph, and swapped weights keep it."""
    if name := backend():
        torch._dynamo.config.recompile_limit = GRAPHS
        for block in blocks:
            block.compile(backend=name)
