"""Names from a spec stay text, in every format."""

import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orch
from orch.reporting.spreadsheet import spreadsheet
from orch.reporting.tables.latex import escape
from tests.orchestrator.reporting.invented import invent
from tests.toys import toy_spec

NAMES = [
    "=1+1",
    "[a] 50% & #1 {b} ~c^d",
    r"*$\frac{$ \undefined",
    '_<b>bold</b> "q" `t` a--b|',
    "λ Δ é ç 猫",
]
TITLE = "a&b $1_<i>#%.v2"


@pytest.fixture(scope="module")
def report(tmp_path_factory, data):
    root = tmp_path_factory.mktemp("text")
    variants = {name: {"seed": seed} for seed, name in enumerate(NAMES)}
    experiment = {"method": "simplecil", "variants": variants}
    table = {"experiment": TITLE, "rows": "variant", "caption": " ".join(NAMES)}
    tables = {TITLE: table, "across": {"experiment": TITLE, "columns": "variant"}}
    text = toy_spec(
        data, f"{json.dumps(TITLE)}: {json.dumps(experiment)}", f"tables: {json.dumps(tables)}"
    )
    (path := root / "toy.yaml").write_text(text)
    invent(path, root)
    return orch.report(path, results=root).folder / "report"


def test_in_paths(report):
    endings = {path.name.removeprefix(TITLE) for path in report.iterdir() if TITLE in path.name}
    assert endings == {".md", ".tex", ".csv", ".png", ".pdf"}


def test_in_csv(report):
    rows = list(csv.DictReader((report / f"{TITLE}.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows[::2]] == ["'=1+1", *NAMES[1:]]
    assert spreadsheet([["-x", " @y", -1.5]]) == "'-x,' @y,-1.5\n"


def test_in_a_page_that_needs_no_other_file(report):
    tags, texts, links = set(), [], []

    class Reader(HTMLParser):
        handle_data = texts.append

        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for key, value in attributes if key in ("src", "href"))

    Reader().feed((report / "index.html").read_text())
    assert {TITLE, *NAMES} <= set(texts)
    assert tags.isdisjoint({"i", "script", "link"})
    assert {link[0] == "#" or link[:22] for link in links} == {True, "data:image/png;base64,"}


def pdf_text(path):
    command = ["pdftotext", "-layout", path, "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_in_a_figure(report):
    text = pdf_text(report / f"{TITLE}.pdf")
    assert all(name in text for name in NAMES[:4])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx,amssymb"])
def test_in_latex_that_compiles(packages, report, tmp_path):
    body = "".join(path.read_text() for path in sorted(report.rglob("*.tex")))
    start = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout
    assert "graphicx" not in packages or "Overfull" not in outcome.stdout
    text = pdf_text(tmp_path / "paper.pdf")
    assert all(part in text for part in ("50% & #1 {b}", r"$\frac{$ \undefined", "[U+732B]"))


@given(st.text(st.characters(max_codepoint=0x3FF) | st.sampled_from("\\{}$%&#_^~")))
def test_escaped_latex_is_ascii_with_no_live_character(text):
    bare = re.sub(r"\\[^a-zA-Z]|\$[^$]+\$", "", escape(text))
    assert escape(text).isascii()
    assert set(bare).isdisjoint("$%&#_^~\n")
    assert bare.count("{") == bare.count("}")
