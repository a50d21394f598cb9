"""How many trainings run at once, and on what."""

from typing import NamedTuple

import joblib
import psutil
import torch

CPU_WORKER_BYTES = 8e9  # training a ViT-B takes gigabytes, so memory can run out before cores do


class Slots(NamedTuple):
    workers: int
    threads: int
    gpus: int


def choose_slots(trainings: int, workers: int | None = None, share: float = 1) -> Slots:
    """One worker for each `share` of a GPU; with none, as many as cores and memory can feed."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    on_gpus = gpus * int(1 / share) if share else 0
    cores = joblib.cpu_count(only_physical_cores=True)
    on_cpu = min(cores, max(1, int(psutil.virtual_memory().total / CPU_WORKER_BYTES)))
    workers = min(trainings, workers or on_gpus or on_cpu, on_gpus or trainings)
    return Slots(workers, max(1, cores // workers), gpus)
