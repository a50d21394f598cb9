"""A table's measured figures beside the published ones that share their protocol."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from orch.reporting import notes
from orch.reporting.estimates import Estimates
from orch.reporting.layout import Layout
from orch.reporting.points import Key, Point
from orch.reporting.published.papers import Claim, claims
from orch.reporting.spreadsheet import Rows
from orch.reporting.tables.sheet import Field, Row, Sheet, figure, heading
from orch.reporting.wording import NOT_APPLICABLE, Wording
from orch.results.results import Results


@dataclass(frozen=True)
class Beside:
    layout: Layout
    found: Estimates
    results: Results
    matches: dict[tuple[Key, Key, str, str], Claim]
    """By row, column, metric and paper."""

    @classmethod
    def of(cls, layout: Layout, found: Estimates, results: Results) -> Beside | None:
        candidates = [
            ((row, column, metric, claim.paper.paper), claim)
            for (row, column), points in layout.entries.items()
            for claim in _claims_on(points, results)
            if (metric := str(claim.protocol.metric)) in layout.metrics
            and found[row, column, metric].values
        ]
        # A paper repeats a figure in several tables: cite the one that is most like this.
        likeness = Counter((claim.paper.paper, claim.table) for _, claim in candidates)
        matches: dict[tuple[Key, Key, str, str], Claim] = {}
        for at, claim in sorted(candidates, key=lambda c: -likeness[c[1].paper.paper, c[1].table]):
            matches.setdefault(at, claim)
        return cls(layout, found, results, matches) if matches else None

    def rows(self) -> Rows:
        numbers = ["published", "measured", "std", "n", "difference"]
        yield [*self.layout.axes, "metric", "status", *numbers, "source", "differences"]
        for (row, column, metric, _), claim in self.matches.items():
            entry = self.found[row, column, metric]
            values = claim.value, entry.mean, entry.std, len(entry.values), entry.mean - claim.value
            words = f"{claim.paper.source}, {claim.table}", " ".join(claim.protocol.differences)
            yield [*row, *column, metric, entry.status, *values, *words]

    def sheet(self, wording: Wording) -> Sheet:
        layout, papers = self.layout, list(dict.fromkeys(at[3] for at in self.matches))
        rows, used = {at[0] for at in self.matches}, {at[1:] for at in self.matches}
        slots = [
            (column, metric, paper)
            for column in layout.column_keys
            for metric in layout.metrics
            for paper in papers
            if (column, metric, paper) in used
        ]
        words = ["published", "measured", "difference"]
        words = ["Published", "Measured", "Diff."] if wording.typeset else words
        headings = [
            (*heading(layout, column, metric, wording), *([paper] if papers[1:] else []), word)
            for column, metric, paper in slots
            for word in words
        ]
        body = [
            Row(
                list(map(Field, wording.cells(layout.rows, row))),
                [field for slot in slots for field in self._fields(row, *slot)],
            )
            for row in layout.row_keys
            if row in rows
        ]
        caption = f"{(layout.exhibit.caption or layout.name).rstrip('.')}: published and measured."
        said = [notes.seeds(layout), *dict.fromkeys(self._differences(wording))]
        said += notes.caveats(layout, self.results, wording, splits=False)
        stub = wording.heads(layout.rows)
        return Sheet(layout.name, caption, self.results.spec.profile, stub, headings, [body], said)

    def _fields(self, row: Key, column: Key, metric: str, paper: str) -> list[Field]:
        if (claim := self.matches.get((row, column, metric, paper))) is None:
            return [Field(NOT_APPLICABLE)] * 3
        entry, marks = self.found[row, column, metric], notes.footnotes(self.layout)
        measured, said = figure(entry, metric), notes.said_of(self.layout.entries[row, column])
        measured = measured._replace(marks=measured.marks + "".join(marks[text] for text in said))
        return [Field(f"{claim.value:.2f}"), measured, Field(f"{entry.mean - claim.value:+z.2f}")]

    def _differences(self, wording: Wording) -> Iterator[str]:
        cited: dict[str, set[str]] = {}
        for claim in self.matches.values():
            cited.setdefault(claim.paper.source, set()).add(claim.table)
        for source, tables in cited.items():
            yield f"Published: {source}, {', '.join(sorted(tables))}."
        for claim in self.matches.values():
            yield from claim.protocol.differences
        used: dict[str, set[object]] = {"seeds": set(), "precision": set()}
        for (row, column, *_), claim in self.matches.items():
            for point in self.layout.entries[row, column]:
                if result := self.results.state(point.cell).result:
                    used["seeds"].add(point.cell.seed)
                    used["precision"].add(result.record.environment.get("precision"))
                    name = wording.value("dataset", point.axes["dataset"])
                    theirs, ours = claim.benchmark.split, result.record.dataset
                    yield f"{name}: the paper's split is {theirs}; here, {ours}."
        seeds, precision = (", ".join(sorted(map(str, each))) for each in used.values())
        yield f"Measured in {precision}, with seeds {seeds}."


def _claims_on(points: list[Point], results: Results) -> Iterator[Claim]:
    method, builtin = points[0].cell.method, points[0].cell.dataset.builtin
    finished = [(point, results.state(point.cell).result) for point in points]
    for claim in claims():
        if (claim.protocol.method, claim.protocol.dataset) == (method, builtin) and all(
            result and claim.covers(point.cell, point.readout, result) for point, result in finished
        ):
            yield claim
