"""Whether this machine's GPUs, and this process's hold on them, can be trained on."""

import os
import shutil
import subprocess
import warnings

import torch

from orch.running.ray.attempts import Spoiled
from orch_methods.errors import InputError

HIDDEN = ("", "-1", "NoDevFiles")  # in CUDA_VISIBLE_DEVICES; the last is Slurm's
FIX = (
    "Install a torch that suits them (see Choosing torch in docs/running.md), "
    "or set CUDA_VISIBLE_DEVICES= to train on the CPU"
)


def refuse_unusable_gpus() -> None:
    """Else the CPU would train for weeks, beside idle GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in HIDDEN:
        return
    with warnings.catch_warnings(action="ignore"):  # torch's own, on the same faults
        gpus = _without_kernels() if torch.cuda.is_available() else _listed_by_the_driver()
    if gpus:
        names = "; ".join(dict.fromkeys(gpus))
        raise InputError(f"torch {torch.__version__} cannot use these GPUs: {names}. {FIX}")


def refuse_spoiled_process() -> None:
    """Some CUDA errors last as long as the process."""
    if torch.cuda.is_initialized():
        try:
            torch.cuda.empty_cache()
            torch.rand((), device="cuda").item()
        except RuntimeError:
            raise Spoiled(
                "after an earlier cell's CUDA error, this process cannot use the GPU. "
                "Without --in-process, the other cells get a new one"
            ) from None


def _listed_by_the_driver() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = [] if done.returncode else done.stdout.splitlines()
    return [line.replace(", ", " with driver ") for line in lines]


def _without_kernels() -> list[str]:
    """Machine code suits its own generation; PTX, which torch calls compute, suits all later."""
    built = [name.rstrip("af").partition("_") for name in torch.cuda.get_arch_list()]
    levels = [(kind, int(level)) for kind, _, level in built if level]
    found = []
    for gpu in map(torch.cuda.get_device_properties, range(torch.cuda.device_count())):
        earlier = [(kind, level) for kind, level in levels if level <= 10 * gpu.major + gpu.minor]
        if levels and not any(kind == "compute" or n // 10 == gpu.major for kind, n in earlier):
            found.append(f"{gpu.name}, for which it has no kernels")
    return found
