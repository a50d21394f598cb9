"""All checks of one method."""

import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orch_methods.conformance.checks import QUICK, SLOW
from orch_methods.conformance.toy import BACKBONES, Toy, write_patterns
from orch_methods.registry import Methods


class Verdict(NamedTuple):
    claim: str
    backbone: str
    fault: str | None
    """None if the check passed."""

    def __str__(self) -> str:
        line = f"{'FAIL' if self.fault else 'ok  '}  {self.backbone}: {self.claim}"
        return "\n      ".join([line, *(self.fault or "").splitlines()])


def verdicts(method: str) -> Iterator[Verdict]:
    methods = Methods()
    families = methods.learner(methods.add(method)).backbones
    with tempfile.TemporaryDirectory() as root:
        data = write_patterns(Path(root, "data"))
        for family in families:
            toy = Toy(method, family, data)
            for check in (*QUICK, *SLOW):
                try:
                    check(toy, Path(tempfile.mkdtemp(dir=root)))
                    fault = None
                except AssertionError as error:
                    fault = str(error) or traceback.format_exc()
                except Exception:
                    fault = traceback.format_exc()
                yield Verdict(str(check.__doc__), BACKBONES[family][0], fault)
