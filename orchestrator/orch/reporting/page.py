"""index.html: the whole report in one file."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orch.reporting.figures.drawing import DPI
from orch.reporting.notes import unchecked
from orch.reporting.tables.sheet import Sheet
from orch.results.results import Results

TEMPLATE = Path(__file__).with_name("page.html")
SCREEN_DPI = 125
LISTED = 40  # failed cells that the page names


class Typeset(NamedTuple):
    sheet: Sheet
    latex: str


class Picture(NamedTuple):
    name: str
    caption: str
    notes: list[str]
    png: bytes

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"

    @property
    def width(self) -> int:
        """On the screen, from the width in the PNG's header."""
        return round(int.from_bytes(self.png[16:20]) * SCREEN_DPI / DPI)


@dataclass
class Page:
    tables: list[tuple[Typeset, Typeset | None]] = field(default_factory=list)
    """Each with its published figures, if it has any."""
    figures: list[Picture] = field(default_factory=list)
    listings: dict[str, list[Typeset]] = field(default_factory=dict)

    def html(self, results: Results, experiments: list[str]) -> str:
        from jinja2 import Environment, StrictUndefined

        cells = {
            cell.id: cell for cell, grid in results.spec.members if grid.experiment in experiments
        }
        states = [(cell, results.state(cell)) for cell in cells.values()]
        finished = [state.result for _, state in states if state.result]
        reasons = (
            (cell, results.state(cell).failure) for cell, state in states if not state.result
        )
        failures = [f"{cell}: {reason}" for cell, reason in reasons if reason]
        stale = sum(bool(state.changed) for _, state in states)
        counts = {"done": len(finished) - stale, "stale": stale, "failed": len(failures)}
        counts["missing"] = len(cells) - len(finished) - len(failures)
        used: dict[str, set[str]] = {}
        for result in finished:
            data = {f"data: {cells[result.cell].dataset.name}": result.record.dataset}
            made = {"orch": result.orch, "backbone": result.settings["backbone"]}
            for name, value in (data | made | result.record.environment).items():
                used.setdefault(name, set()).add(value)
        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        return jinja.from_string(TEMPLATE.read_text("utf-8")).render(
            page=self,
            spec=results.spec,
            counts=counts,
            failures=failures[:LISTED],
            used=used,
            unchecked=unchecked(cells.values(), results),
        )
