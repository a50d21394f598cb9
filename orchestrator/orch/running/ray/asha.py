"""Ray Tune's ASHA, with tasks as its time. It can also be told of trials from an earlier run."""

from types import SimpleNamespace
from typing import Any

from orch.loopback import stay_on_loopback


class Asha:
    def __init__(self, tasks: int, grace_tasks: int, reduction: int) -> None:
        stay_on_loopback()
        from ray.tune.schedulers import ASHAScheduler

        self._scheduler: Any = ASHAScheduler(
            time_attr="task",
            metric="merit",
            mode="max",
            max_t=tasks,
            grace_period=grace_tasks,
            reduction_factor=reduction,
            stop_last_trials=False,  # so a trial that starts again is not judged twice at a rung
        )

    def passes(self, key: str, merits: dict[int, float]) -> bool:
        """Whether a training may go on, given its merit after each task so far."""
        trial = SimpleNamespace(trial_id=key)
        self._scheduler.on_trial_add(None, trial)
        verdicts = [
            self._scheduler.on_trial_result(None, trial, {"task": task, "merit": merit})
            for task, merit in merits.items()
        ]
        return self._scheduler.STOP not in verdicts
