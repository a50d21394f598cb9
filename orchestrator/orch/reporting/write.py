"""Writing a spec's folder: the gathered matrices, the tables, the figures and the page."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from orch.reporting import notes
from orch.reporting.estimates import Metrics, estimates
from orch.reporting.figures.chart import Plot
from orch.reporting.figures.drawing import draw
from orch.reporting.frames import accuracy_table
from orch.reporting.layout import Layout, layouts, listing
from orch.reporting.leftovers import FORMATS, remove_leftovers
from orch.reporting.page import Page, Picture, Typeset
from orch.reporting.published.beside import Beside
from orch.reporting.quantities import COSTS, THEORIES
from orch.reporting.spreadsheet import Rows, cost_rows, spreadsheet, table_rows, theory_rows
from orch.reporting.tables.latex import latex
from orch.reporting.tables.markdown import markdown
from orch.reporting.tables.sheet import Sheet, table_sheet
from orch.reporting.wording import Wording
from orch.results.cells import Result
from orch.results.results import Results
from orch.spec.models import Exhibit, Table
from orch.tracking.database import DATABASE
from orch.tracking.index import Index
from orch_methods.errors import InputError
from orch_methods.files import replacing, write_text

LISTINGS = {
    "costs": (COSTS, "Costs of a cell."),
    "theory": (THEORIES, "The theory, measured after the last task: means over the tasks' heads."),
}


@dataclass
class Report:
    folder: Path
    tables: dict[str, str]
    """Markdown, by table name."""
    trained: list[str] = field(default_factory=list)
    """The ids of the cells that this call finished."""
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by id, for each cell that failed in this call."""
    figures: dict[str, Path] = field(default_factory=dict)
    """The PNG file, by figure name. Its PDF is beside it."""
    models: dict[str, Path] = field(default_factory=dict)
    """The file of each kept learner, by cell id."""
    written: bool = True

    @property
    def whereabouts(self) -> str:
        unwritten = f"{self.folder} is read-only, so its files were not brought up to date"
        return f"Written to {self.folder}" if self.written else unwritten

    def __str__(self) -> str:
        return "\n".join(self.tables.values())


def is_writable(results: Results) -> bool:
    folders = results.folder, results.folder / results.spec.folder_name
    return all(os.access(each, os.W_OK) for each in folders if each.exists())


def read_only_report(results: Results) -> Report:
    """The tables alone, through a copy of the index."""
    with tempfile.TemporaryDirectory() as copy:
        with suppress(OSError):
            shutil.copyfile(results.folder / DATABASE, Path(copy, DATABASE))
        metrics = Index(Path(copy), local=True).metrics(_finished(results))
    wording, tables = Wording.of(results.spec, typeset=False), {}
    for layout in (each for each in layouts(results) if isinstance(each.exhibit, Table)):
        found = estimates(layout, results, metrics)
        tables[layout.name] = markdown(table_sheet(layout, found, results, wording))
    folder = results.folder / results.spec.folder_name
    return Report(folder, tables, models=_models(results), written=False)


def write_report(results: Results) -> Report:
    folder = results.folder / results.spec.folder_name
    with replacing(folder / "accuracy.parquet") as gathered:
        pq.write_table(accuracy_table(results), gathered)
    _put(folder / "costs.csv", spreadsheet(cost_rows(results)))
    _put(folder / "theory.csv", spreadsheet(theory_rows(results)))

    # Under --only, the page keeps what the other experiments have.
    experiments = results.begun
    chosen = shown = {_identity(layout): layout for layout in layouts(results)}
    if experiments != results.experiments:
        with suppress(InputError):  # a fault there is for the run that selects it
            shown = {_identity(layout): layout for layout in layouts(results, experiments)} | chosen

    press = Press(results, Index(results.folder).metrics(_finished(results)), folder / "report")
    report = Report(folder, {}, models=_models(results))
    for identity, layout in shown.items():
        if isinstance(layout.exhibit, Table):
            text = press.table(layout)
            report.tables |= {layout.name: text} if identity in chosen else {}
        else:
            png = press.figure(layout)
            report.figures |= {layout.name: png} if identity in chosen else {}
    for part in LISTINGS:
        for experiment in experiments:
            press.listing(part, experiment)
    _put(press.folder / "index.html", press.page.html(results, experiments))
    remove_leftovers(press.folder, press.tables, {each.name for each in press.page.figures})
    return report


def _finished(results: Results) -> list[Result]:
    return [state.result for state in results.states.values() if state.result]


def _models(results: Results) -> dict[str, Path]:
    return {result.cell: model for result in _finished(results) if (model := result.model)}


class Press:
    """Writes each table and figure in its formats, and gathers them for the page."""

    def __init__(self, results: Results, metrics: Metrics, folder: Path) -> None:
        self.results, self.metrics, self.folder, self.page = results, metrics, folder, Page()
        self.plain, self.typeset = (Wording.of(results.spec, each) for each in (False, True))
        self.tables: set[str] = set()

    def table(self, layout: Layout) -> str:
        found = estimates(layout, self.results, self.metrics)
        sheet = partial(table_sheet, layout, found, self.results)
        text, typeset = self._print(layout.name, sheet, table_rows(layout, found))
        published, name = None, f"published/{layout.name}"
        if beside := Beside.of(layout, found, self.results):
            _, published = self._print(name, beside.sheet, beside.rows())
        self.page.tables.append((typeset, published))
        return text

    def listing(self, part: str, experiment: str) -> None:
        names, caption = LISTINGS[part]
        layout = listing(self.results, experiment, [])
        logged = {name for point in layout.points for name in self.metrics.get(point.cell.id, ())}
        if not (metrics := [name for name in names if name in logged]):
            return
        exhibit = Exhibit(experiment=[experiment], caption=caption)
        layout = replace(layout, metrics=metrics, exhibit=exhibit)
        found = estimates(layout, self.results, self.metrics)
        sheet = partial(table_sheet, layout, found, self.results)
        _, typeset = self._print(f"{part}/{experiment}", sheet, table_rows(layout, found))
        self.page.listings.setdefault(part, []).append(typeset)

    def figure(self, layout: Layout) -> Path:
        plot, png = Plot(layout, self.results, self.metrics), self.folder / f"{layout.name}.png"
        _put(self.folder / "plotted" / f"{layout.name}.csv", spreadsheet(plot.rows()))
        draw(plot.chart(self.typeset), png, png.with_suffix(".pdf"))
        seeds = notes.seeds(layout)
        seeds = seeds.replace(" ± sample std", "") if plot.figure.kind == "matrix" else seeds
        said = [seeds, *notes.caveats(layout, self.results, self.typeset)]
        self.page.figures.append(Picture(layout.name, plot.figure.caption, said, png.read_bytes()))
        return png

    def _print(
        self, name: str, sheet: Callable[[Wording], Sheet], rows: Rows
    ) -> tuple[str, Typeset]:
        self.tables.add(name)
        typeset = sheet(self.typeset)
        texts = markdown(sheet(self.plain)), latex(typeset, name), spreadsheet(rows)
        for ending, text in zip(FORMATS, texts, strict=True):
            _put(self.folder / f"{name}.{ending}", text)
        return texts[0], Typeset(typeset, texts[1])


def _identity(layout: Layout) -> tuple[type, str]:
    return type(layout.exhibit), layout.name


def _put(path: Path, text: str) -> None:
    """An unchanged file keeps its date, so that a paper's build sees nothing new."""
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)
