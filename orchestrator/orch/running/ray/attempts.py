"""How an attempt at a job can end early, and when it is made again."""

from dataclasses import dataclass

CRASH_RETRIES = 2  # in a row, without getting any further


class Stop(BaseException):
    """The driver wants no more. It is not an Exception, which would count as a failure."""


class Spoiled(OSError):
    """An earlier job has left this process unfit for another."""


def is_shutdown(error: BaseException) -> bool:
    """Whether Ray is ending this process, as on SIGTERM. The job is then tried elsewhere."""
    return hasattr(error, "ray_terminate_msg")


@dataclass
class Attempts:
    crashes: int = 0
    furthest: float = 0

    def reach(self, point: float) -> None:
        if point > self.furthest:
            self.furthest, self.crashes = point, 0

    def again_after_crash(self) -> bool:
        self.crashes += 1
        return self.crashes <= CRASH_RETRIES
