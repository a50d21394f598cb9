"""A table as Markdown that also reads well as plain text."""

import re

from rich.cells import cell_len

from orch.reporting.tables.sheet import Field, Sheet
from orch.reporting.wording import printable

EMPHASIS = {None: "", 1: "**", 2: "*"}


def markdown(sheet: Sheet) -> str:
    labels = len(sheet.stub)
    header = [*sheet.stub, *(" ".join(filter(None, path)) for path in sheet.headings)]
    body = [
        [*map(_field, row.labels), *[""] * (labels - len(row.labels)), *map(_field, row.values)]
        for group in sheet.groups
        for row in group
    ]
    parts = [
        f"## {_escape(sheet.titled(sheet.name))}",
        _opening(_escape(sheet.caption)),
        _grid([list(map(_escape, header)), *body], labels),
        "\n".join(_opening(_escape(note)) for note in sheet.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _field(field: Field) -> str:
    text = _escape(field.text) + (f" ± {field.spread}" if field.spread else "")
    marks = f" {field.marks}" if field.marks.startswith("(") else field.marks
    return f"{EMPHASIS[field.place]}{text}{EMPHASIS[field.place]}{marks}"


def _grid(rows: list[list[str]], labels: int) -> str:
    """The first `labels` columns are set left, the others right."""
    widths = [max(3, *map(cell_len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * w if i < labels else "-" * (w - 1) + ":" for i, w in enumerate(widths)]
    lines = []
    for row in (rows[0], rule, *rows[1:]):
        pads = (" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        pairs = enumerate(zip(row, pads, strict=True))
        lines.append(
            " | ".join(text + pad if i < labels else pad + text for i, (text, pad) in pairs)
        )
    return "\n".join(f"| {line} |" for line in lines)


def _escape(text: str) -> str:
    """An underscore within a word means nothing to Markdown, nor does < before a digit."""
    special = r"[\\`*\[\]>|~&$#]|<(?!0\.)|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", printable(text))


def _opening(line: str) -> str:
    """What would start a list or underline a heading."""
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+=]))", r"\1\\", line.strip())
