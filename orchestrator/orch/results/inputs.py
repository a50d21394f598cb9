"""The data, weights and code as they are on this machine now. Each is looked at once."""

from functools import cache, cached_property

from orch_methods import identity
from orch_methods.backbones.weights import weights_digest
from orch_methods.cell import Cell
from orch_methods.code.own import OwnCode
from orch_methods.code.package import Package
from orch_methods.data.sources.dataset import Dataset, open_dataset
from orch_methods.data.sources.root import MissingData
from orch_methods.data.sources.source import Source
from orch_methods.errors import InputError


class Inputs:
    def __init__(self) -> None:
        self.dataset, self.weights = cache(_dataset_or_error), cache(weights_digest)
        self._own, self._code = cache(OwnCode.read), cache(identity.of_code)

    def readable(self, source: Source) -> Dataset | None:
        return dataset if isinstance(dataset := self.dataset(source), Dataset) else None

    def class_count(self, source: Source) -> int | None:
        """Of the data at hand; for a benchmark that is not, as published."""
        if dataset := self.readable(source):
            return len(dataset.classes)
        return source.expected_classes and (source.classes or source.expected_classes)

    def own(self, cell: Cell) -> OwnCode | None:
        return self._own(cell.own.code) if cell.own else None

    def code(self, cell: Cell) -> dict[str, str]:
        return self._code(cell.method, self.own(cell), self._package)

    @cached_property
    def _package(self) -> Package:
        return Package()


def _dataset_or_error(source: Source) -> Dataset | InputError:
    try:
        return open_dataset(source)
    except InputError as error:
        most = source.expected_classes
        if isinstance(error, MissingData) and most and most < (source.classes or 0):
            return InputError(f"{error.benchmark.title} has only {most} classes", key="classes")
        return error
