"""The CUDA checks, then ViT-B/16 and ResNet-32. It needs neither Ray, MLflow nor a network."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.outcome import Outcome
from benchmarks.plain.god import plain_god
from benchmarks.plain.resnet import plain_finetune
from benchmarks.sides import HEADER, cell, lasting, ours, plain, row, side_by_side, warm_up
from orch_methods.backbones.weights import weights_digest
from orch_methods.conformance.checks import learns
from orch_methods.conformance.toy import Toy
from orch_methods.data.sources.source import Source
from orch_methods.registry import BUILT_IN, learner_class

PRETRAINED, UNTRAINED = (
    "vit_base_patch16_224.augreg_in21k_ft_in1k",
    "vit_base_patch16_224.untrained",
)
SECONDS = 7 * 60 + 40  # with the imports, 8 minutes
BF16_POINTS = 3  # of average accuracy, on so few test images


class _OutOfTime(BaseException):
    """Not an Exception, which would count as a method's own failure."""


def in_time(lines: Iterator[str], seconds: float = SECONDS) -> Iterator[str]:
    def stop(*_: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield from lines
    except _OutOfTime:
        yield f"FAIL: stopped after {seconds:g} s; the rest is not measured. Try fewer --epochs."
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def conformance(device: torch.device) -> Iterator[str]:
    for method in BUILT_IN:
        for family in learner_class(method).backbones:
            for precision in ("float32", "bfloat16"):
                with tempfile.TemporaryDirectory() as folder:
                    try:
                        toy = Toy(method, family, Path(folder))
                        learns(toy, Path(folder), device, precision=precision)
                    except Exception as error:
                        yield f"FAIL {method}, {family}, {precision}: {error!r}"
    yield f"Checked that {len(BUILT_IN)} methods learn on {device}, in float32 and bfloat16.\n"


def rows(
    source: Source,
    epochs: int,
    device: torch.device,
    network: tuple[str, int] | None = None,
    sharing: int = 4,
) -> Iterator[str]:
    network = network or (PRETRAINED if weights_digest(PRETRAINED) else UNTRAINED, 224)
    warm_up(network, device)
    data = source.model_copy(update={"classes": 60, "train_per_class": 16, "test_per_class": 4})
    god = replace(cell("god", data, network, 10, epochs=epochs), precision="bfloat16")
    theirs, own = plain(plain_god, [god], device), ours([god], device)
    exact = ours([replace(god, precision="float32")], device)
    yield HEADER
    yield row(f"GOD, T=10, {network[0]}, bfloat16", theirs, own)
    yield row("The same in float32", theirs, exact)
    scratch = [cell("finetune", data, ("resnet32", 32), 3, epochs=epochs)]
    alone = plain(plain_finetune, scratch, device)
    yield row("Finetune, ResNet-32", alone, ours(scratch, device))
    together = side_by_side(scratch[0], device, sharing)
    yield row(f"{sharing} such cells, ours sharing the device", alone, together, times=sharing)

    verdict = "FAIL" if abs(own.average - exact.average) > BF16_POINTS else "ok"
    yield f"\n{verdict}: bfloat16 gives {own.average:.1f}, and float32 {exact.average:.1f}."
    # An epoch's operations are the difference between runs of two epochs and of one.
    one, two = (_operations(partial(ours, [lasting(god, n)], device)) for n in (1, 2))
    rate, peak = (one + (two - one) * (epochs - 1)) / own.seconds["whole"], _matrix_rate(device)
    yield f"GOD ran at {rate / 1e12:.1f} TFLOP/s, {rate / peak:.0%} of the bfloat16 matrix rate."
    if device.type == "cuda":
        with patch.dict(os.environ, ORCH_COMPILE="inductor"):
            yield row(
                "GOD with ORCH_COMPILE=inductor, compiling included", theirs, ours([god], device)
            )


def _operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return int(counter.get_total_flops())


def _matrix_rate(device: torch.device) -> float:
    side, repeats, clock = 8192 if device.type == "cuda" else 256, 50, Outcome()
    matrix = torch.randn(side, side, device=device, dtype=torch.bfloat16)
    for part in ("warm", "whole"):
        with clock.timing(part):
            for _ in range(repeats):
                torch.mm(matrix, matrix)
    return 2 * side**3 * repeats / clock.seconds["whole"]
