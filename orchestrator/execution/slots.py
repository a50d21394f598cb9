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


def choose_slots(trainings: int, workers: int | None = None) -> Slots:
    """One worker for each GPU; with none, as many as the cores and the memory can feed."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cores = joblib.cpu_count(only_physical_cores=True)
    on_cpu = min(cores, max(1, int(psutil.virtual_memory().total / CPU_WORKER_BYTES)))
    workers = min(trainings, workers or gpus or on_cpu, gpus or trainings)
    return Slots(workers, max(1, cores // workers), gpus)
