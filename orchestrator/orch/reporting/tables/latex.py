"""A table as a booktabs float that pdflatex compiles, whatever its names hold."""

import re
import unicodedata
from collections.abc import Iterator

from orch.reporting.tables.sheet import Field, Row, Sheet
from orch.reporting.wording import NOT_APPLICABLE, printable

PAGE_ROWS = 45
PREAMBLE = r"""% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to the line.
\providecommand{\checkmark}{$\surd$}
\providecommand{\resizebox}[3]{#3}"""

ESCAPED = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # else \\ and \toprule would take them as arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"±": r"$\pm$", "†": r"$\dagger$", "✓": r"\checkmark{}", "⁺": "$^+$", "°": r"$^\circ$"}
    | {"ₜ": "$_t$"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "→": r"$\to$", "·": r"$\cdot$"}
    | {"\N{MULTIPLICATION SIGN}": r"$\times$", "\N{MINUS SIGN}": "$-$", "\N{MICRO SIGN}": r"$\mu$"}
    | {"\N{EN DASH}": "--", "—": "---", "…": r"\dots{}", "“": "``", "”": "''"}
    | {"\N{LEFT SINGLE QUOTATION MARK}": "`", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "æ": r"\ae{}"}
)
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307", "`'^~=u.", strict=True))
ACCENTS |= dict(zip("\u0308\u030a\u030b\u030c\u0327", '"rHvc', strict=True))
GREEK = "gamma delta theta lambda xi pi sigma upsilon phi psi omega"
GREEK = f"{GREEK} {GREEK.title()} alpha beta epsilon zeta eta iota kappa mu nu rho tau chi"
for _name in GREEK.split():
    _letter = f"GREEK {'CAPITAL' if _name.istitle() else 'SMALL'} LETTER {_name.upper()}"
    ESCAPED[unicodedata.lookup(_letter.replace("LAMBDA", "LAMDA"))] = f"$\\{_name}$"


def latex(sheet: Sheet, label: str) -> str:
    """A table too long for a page goes on in further floats."""
    lines = []
    for group in sheet.groups:
        lines += [(position == 0, _row(row, len(sheet.stub))) for position, row in enumerate(group)]
    pages = [lines[start : start + PAGE_ROWS] for start in range(0, len(lines), PAGE_ROWS)]
    caption = escape(sheet.titled(sheet.caption or sheet.name))
    label = _label(label)
    floats = []
    for page in pages:
        title = rf"\caption{{{caption}}}\label{{tab:{label}}}"
        if page is not pages[0]:
            title = rf"{{\small Table~\ref{{tab:{label}}}, continued\par}}"
        notes = sheet.notes if page is pages[-1] else []
        floats.append("\n".join(_float(sheet, title, page, notes)))
    return PREAMBLE + "\n" + "\n\\clearpage\n".join(floats) + "\n"


def is_generated(text: str, name: str) -> bool:
    return text.startswith(PREAMBLE) and rf"\label{{tab:{_label(name)}}}" in text


def _label(name: str) -> str:
    return re.sub(r"[^\w.:/-]", lambda found: f"+{ord(found[0]):x}", name, flags=re.ASCII)


def escape(text: str) -> str:
    """Braces part the characters that a font would join into a dash or a quotation mark."""
    text = unicodedata.normalize("NFC", printable(text))
    pieces = re.split(r"(?<=([-',]))(?=\1)", text)[::2]
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(char: str) -> str:
    if char in ESCAPED or char.isascii():
        return ESCAPED.get(char, char)
    letter, *accents = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in ACCENTS:
        return f"\\{ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[U+{ord(char):04X}]}}"


def _float(
    sheet: Sheet, title: str, lines: list[tuple[bool, str]], notes: list[str]
) -> Iterator[str]:
    yield from (r"\begin{table}[htbp]", r"\centering", title, r"\smallskip\small")
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    columns = "l" * len(sheet.stub) + ("c" if sheet.centred else "r") * len(sheet.headings)
    yield rf"\begin{{tabular}}{{{columns}}}"
    yield r"\toprule"
    yield from _headings(sheet)
    for position, (opens_group, line) in enumerate(lines):
        yield from [r"\midrule", line] if opens_group or position == 0 else [line]
    yield from (r"\bottomrule", r"\end{tabular}}")
    if notes:
        yield r"\par\smallskip\parbox{\linewidth}{\footnotesize\raggedright"
        yield "\n".join(map(escape, notes)) + "}"
    yield r"\end{table}"


def _headings(sheet: Sheet) -> Iterator[str]:
    *upper, lowest = sheet.levels
    for level in upper:
        spans = [rf"\multicolumn{{{span}}}{{c}}{{{escape(text)}}}" for text, span in level]
        yield _line([""] * len(sheet.stub) + spans)
        rules, last = [], len(sheet.stub)
        for text, span in level:
            rules += [rf"\cmidrule(lr){{{last + 1}-{last + span}}}"] if text else []
            last += span
        yield " ".join(rules) or "%"
    yield _line([*map(escape, sheet.stub), *(escape(text) for text, _ in lowest)])


def _row(row: Row, width: int) -> str:
    labels = [_field(field, escape(field.text)) for field in row.labels]
    if len(labels) < width:
        labels = [rf"\multicolumn{{{width}}}{{l}}{{{labels[0]}}}"]
    numbers = (re.sub(r"^[-+](?=\d)", r"$\g<0>$", escape(field.text)) for field in row.values)
    return _line([*labels, *map(_field, row.values, numbers, strict=True)])


def _field(field: Field, text: str) -> str:
    text = "--" if text == NOT_APPLICABLE else text
    if field.place:
        text = rf"\textbf{{{text}}}" if field.place == 1 else rf"\underline{{{text}}}"
    text += rf"{{\scriptsize\,$\pm$\,{field.spread}}}" if field.spread else ""
    return text + (rf"\textsuperscript{{{escape(field.marks)}}}" if field.marks else "")


def _line(fields: list[str]) -> str:
    return " & ".join(fields) + r" \\"
