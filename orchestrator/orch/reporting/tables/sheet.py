"""A table in words, ready to be set as Markdown, LaTeX or HTML."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from orch.reporting import notes
from orch.reporting.estimates import Estimate, Estimates, compared, roles
from orch.reporting.layout import Layout
from orch.reporting.points import Key
from orch.reporting.quantities import ACCURACIES, COSTS, quantity
from orch.reporting.wording import NOT_APPLICABLE, Wording
from orch.results.results import Results


class Field(NamedTuple):
    text: str
    spread: str = ""
    marks: str = ""
    place: int | None = None
    """1 for the best and 2 for the second best."""


class Row(NamedTuple):
    labels: list[Field]
    """A single label spans all of the stub."""
    values: list[Field]


@dataclass(frozen=True)
class Sheet:
    name: str
    caption: str
    profile: str | None
    stub: list[str]
    """The headings of the label columns."""
    headings: list[tuple[str, ...]]
    """For each column of values, from the top level down."""
    groups: list[list[Row]]
    """A rule goes between groups."""
    notes: list[str]
    centred: bool = True
    """Percentages are; numbers of unlike lengths are set right."""

    def titled(self, text: str) -> str:
        return f"{text.rstrip('.')} (profile {self.profile})" if self.profile else text

    @property
    def levels(self) -> list[list[tuple[str, int]]]:
        """The heading rows, as (text, columns spanned)."""
        *upper, lowest = range(len(self.headings[0]))
        spans = (groupby(path[: depth + 1] for path in self.headings) for depth in upper)
        rows = [[(path[-1], len(list(same))) for path, same in level] for level in spans]
        return [*rows, [(path[lowest], 1) for path in self.headings]]


def table_sheet(layout: Layout, found: Estimates, results: Results, wording: Wording) -> Sheet:
    slots = [(column, metric) for column in layout.column_keys for metric in layout.metrics]
    marks, role, counted = (
        notes.footnotes(layout),
        roles(layout),
        bool(notes.seed_counts(layout)[1:]),
    )
    ranked = {slot: sum(bool(found[row, *slot].place) for row in role) for slot in slots}

    def line(row: Key) -> Row:
        """A footnote goes on the row's label if it holds for the whole row."""
        at = [(row, column) for column in layout.column_keys if (row, column) in layout.entries]
        said = {column: notes.said_of(layout.entries[row, column]) for _, column in at}
        shared = [text for text in marks if all(text in each for each in said.values())]
        values = []
        for column, metric in slots:
            entry = found[row, column, metric]
            own = [marks[text] for text in said.get(column, []) if text not in shared]
            own += [f"(n={len(entry.values)})"] if counted and entry.values else []
            field = figure(entry, metric)
            marked = entry.place in (1, 2) and entry.place < ranked[column, metric]
            place = entry.place if marked else None
            values.append(field._replace(marks=field.marks + "".join(own), place=place))
        first, *others = wording.cells(layout.rows, row)
        label = Field(first, marks="".join(marks[text] for text in shared))
        return Row([label, *map(Field, others)], values)

    groups = [list(map(line, rows)) for _, rows in groupby(layout.row_keys, role.get)]
    places = {field.place for rows in groups for row in rows for field in row.values}
    legend = [notes.seeds(layout), *(_meanings(layout, wording) if wording.typeset else [])]
    if 1 in places:
        second = f", second best {'underlined' if wording.typeset else 'in italics'}"
        legend.append(f"Best in bold{second if 2 in places else ''}.")
    if comparisons := _comparisons(layout, found, slots, wording):
        groups.append(comparisons)
        legend.append(_tests(layout, found, wording))
    return Sheet(
        layout.name,
        layout.exhibit.caption,
        results.spec.profile,
        wording.heads(layout.rows),
        [heading(layout, *slot, wording) for slot in slots],
        groups,
        legend + notes.caveats(layout, results, wording),
        centred=set(layout.metrics).issubset(ACCURACIES),
    )


def figure(entry: Estimate, metric: str) -> Field:
    if entry.absent:
        return Field(f"{entry.status} ({entry.absent} of {entry.expected})")
    if not entry.values:
        return Field(NOT_APPLICABLE)
    style = quantity(metric).style
    exact = len(entry.values) == 1 or (metric in COSTS and not entry.std)
    stale = notes.STALE if entry.status == "stale" else ""
    return Field(format(entry.mean, f"z{style}"), "" if exact else format(entry.std, style), stale)


def heading(layout: Layout, column: Key, metric: str, wording: Wording) -> tuple[str, ...]:
    """On a page, a lone metric is named in the notes instead of over every column."""
    terms: tuple[str, ...] = ()
    for depth, axis in enumerate(layout.columns):
        term = wording.term(axis, column[depth])
        if wording.typeset and terms and len({key[depth] for key in layout.column_keys}) == 1:
            terms = (*terms[:-1], ", ".join(filter(None, [terms[-1], term])))  # it divides nothing
        else:
            terms = (*terms, term)
    lone = wording.typeset and terms and not layout.metrics[1:]
    return terms if lone else (*terms, wording.metric(metric))


def _meanings(layout: Layout, wording: Wording) -> list[str]:
    titles = {wording.metric(metric): quantity(metric).title for metric in layout.metrics}
    if layout.columns and not layout.metrics[1:]:
        return [f"{title}." for title in titles.values()]
    return [
        f"{title}." if title.startswith(f"{word}:") else f"{word}: {_lowered(title)}."
        for word, title in titles.items()
        if word != title
    ]


def _lowered(title: str) -> str:
    first = title.partition(" ")[0]
    return title if first in ("Lemma", "Theorem") else title[0].lower() + title[1:]


def _comparisons(
    layout: Layout, found: Estimates, slots: list[tuple[Key, str]], wording: Wording
) -> list[Row]:
    rows, ours = [], compared(layout)
    tested = any(each.p is not None for each in found.values())
    for row in ours:
        whose = f" of {wording.phrase(layout.rows, row)}" if ours[1:] else ""
        entries = [(found[row, *slot], quantity(slot[1]).style) for slot in slots]
        gains = [None if each.gain is None else f"{each.gain:+z{style}}" for each, style in entries]
        lines = {f"{'Gain' if wording.typeset else 'gain'}{whose}": gains}
        if tested:
            lines["p"] = [_p(each.p_holm) for each, _ in entries]
        rows += [
            Row([Field(label)], [Field(text or NOT_APPLICABLE) for text in texts])
            for label, texts in lines.items()
        ]
    return rows


def _p(value: float | None) -> str | None:
    if value is None:
        return None
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _tests(layout: Layout, found: Estimates, wording: Wording) -> str:
    first, *others = compared(layout)
    whose = "" if others else f" that of {wording.phrase(layout.rows, first)}"
    text = f"The gain is{whose} over the best baseline"
    if count := sum(each.p is not None for each in found.values()):
        crossed = "the larger of two paired t-tests, over the seeds' and the class orders' means"
        text += (
            f"; p is {crossed if notes.is_crossed(layout) else 'from a paired t-test over seeds'}"
        )
        text += f", with Holm's correction for {count} tests" if count > 1 else ""
    return f"{text}."
