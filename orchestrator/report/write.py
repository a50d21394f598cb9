"""Writing a spec's folder: the gathered matrices and the tables."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq

from methods.files import replacing, write_text
from orchestrator.execution.plan import Plan
from orchestrator.report.frames import accuracy_table
from orchestrator.report.layout import layouts
from orchestrator.report.markdown import markdown
from orchestrator.store.index import Index


@dataclass
class Report:
    folder: Path
    tables: dict[str, str]
    """Markdown, by table name."""
    trained: list[str] = field(default_factory=list)
    """The ids of the cells that this call finished."""
    failed: dict[str, str] = field(default_factory=dict)
    """The reason, by id, for each cell that failed in this call."""

    def __str__(self) -> str:
        return "\n".join(self.tables.values())


def write_report(plan: Plan) -> Report:
    folder = plan.results / plan.spec.folder_name
    with replacing(folder / "accuracy.parquet") as partial:
        pq.write_table(accuracy_table(plan), partial)
    results = filter(None, (plan.state(cell).result for cell in plan.cells))
    metrics = Index(plan.results).metrics(results)
    tables = {layout.name: markdown(layout, plan, metrics) for layout in layouts(plan)}
    for name, text in tables.items():
        write_text(folder / "report" / f"{name}.md", text)
    return Report(folder, tables)
