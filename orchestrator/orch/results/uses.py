"""What each spec's last report was made from, in `<spec name>/used.json`.

One name can stand for other images in another spec. With these notes, a report finds its own
results even when the images or the weights are not at hand.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from orch.spec.load import Spec
from orch_methods.data.sources.source import Source
from orch_methods.files import write_text

FILE = "used.json"


class Use(BaseModel):
    """One dataset in one spec."""

    spec: Path
    dataset: dict[str, object]
    path: Path | None
    data: str
    weights: dict[str, str] = {}
    """By backbone."""
    results: list[str] = []


_USES = TypeAdapter(list[Use])


class Uses:
    def __init__(self, results: Path) -> None:
        self._results = results
        self._by_name = {path.parent.name: _read(path) for path in results.glob(f"*/{FILE}")}
        self._all = [use for uses in self._by_name.values() for use in uses]

    @property
    def data_by_result(self) -> dict[str, str]:
        return {key: use.data for use in self._all for key in use.results}

    def last(self, spec: Spec, source: Source) -> Use | None:
        """Of this folder of images; failing that, of the dataset in a spec of this name."""
        own = [use for use in self._by_name.get(spec.folder_name, []) if _is_of(use, source)]
        here = [
            use for use in (*own, *self._all) if use.path == source.path and _is_of(use, source)
        ]
        return next(iter(here + own), None)

    def others(self, spec: Spec, source: Source) -> set[str]:
        """The results that only other specs have used under this dataset's name."""
        own = self.last(spec, source)
        keys = (use.results for use in self._all if _is_of(use, source))
        return set().union(*keys) - set(own.results if own else ())

    def write(self, spec: Spec, uses: list[Use]) -> None:
        """Another file that has the spec's name keeps its notes, unless they say the same."""
        path, now = self._results / spec.folder_name / FILE, [(it.dataset, it.data) for it in uses]
        others = [use for use in _read(path) if use.spec != spec.document.path.resolve()]
        kept = uses + [use for use in others if (use.dataset, use.data) not in now]
        if kept != _read(path):
            write_text(path, _USES.dump_json(kept, indent=1).decode())


def _is_of(use: Use, source: Source) -> bool:
    return use.dataset == source.identity


def _read(path: Path) -> list[Use]:
    with suppress(OSError, ValidationError):
        return _USES.validate_json(path.read_bytes())
    return []
