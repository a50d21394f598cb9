"""`python -m benchmarks [cpu|gpu|orchestration]`. It prints Markdown. Run it on an idle machine."""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks import cpu, gpu
from orch_methods.data.sources.source import Source

parser = ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("part", nargs="?", choices=["cpu", "gpu", "orchestration"], help="default: all")
parser.add_argument("--data", type=Path, help="for cpu: 100 classes; default: generated images")
parser.add_argument("--epochs", type=int, help="default: 40 on a CPU, 5 on a GPU")
parser.add_argument("--cells", type=int, nargs="*", default=[500, 5000], help="tiny cells to run")
parser.add_argument("--images", type=int, default=100_000, help="for the memory row")


def lines() -> Iterator[str]:
    given = parser.parse_args()
    data = Source(name="data", path=given.data, builtin=None if given.data else "patterns")
    if given.part in (None, "cpu"):
        yield from cpu.rows(data, given.epochs or 40)
    if given.part in (None, "orchestration"):
        from benchmarks import orchestration

        yield from orchestration.rows(given.cells, given.images)
    if given.part in (None, "gpu"):
        if not torch.cuda.is_available():
            yield "GPU: not measured, as there is none."
            return
        yield f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
        yield from gpu.rows(given.epochs or 5, torch.device("cuda"), gpu.Work())


for line in lines():
    print(line, flush=True)
