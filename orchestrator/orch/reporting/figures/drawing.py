"""A chart as PNG and PDF."""

import inspect
import math
import sys
import textwrap
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from orch.reporting.figures.chart import Chart, Line
from orch_methods.files import replacing
from orch_methods.hashing import digest

PANEL = (3.0, 2.35)  # inches: two fill a page's width
DPI = 200
MAX_NAMED = 36  # lines in a legend
# Okabe and Ito's colours, which survive colour blindness, without their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
MARKERS = "osD^vP"
DASHES = ("-", "--", ":", "-.")
STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.2,
}


def draw(chart: Chart, png: Path, pdf: Path) -> None:
    """The PNG, written last, carries a hash of the chart, so that it is drawn only once."""
    stamp = f"orch chart {digest(repr(chart), _painter())}"
    if pdf.exists() and png.exists() and stamp.encode() in png.read_bytes():
        return
    import matplotlib.style

    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = _figure(chart)
        with replacing(pdf) as partial:
            figure.savefig(partial, format="pdf", metadata={"CreationDate": None})
        figure.set_layout_engine(None)  # it is laid out now
        with replacing(png) as partial:
            figure.savefig(partial, format="png", dpi=DPI, metadata={"Comment": stamp})


@cache
def _painter() -> str:
    return digest(inspect.getsource(sys.modules[__name__]), version("matplotlib"))


def _figure(chart: Chart) -> Any:
    from matplotlib.figure import Figure

    count, matrix = len(chart.panels), chart.kind == "matrix"
    across = min(count, chart.across if 2 <= chart.across <= 4 else 2 if count == 4 else 3)
    down = math.ceil(count / across)
    width = max(PANEL[0] * across, 3.8)
    names = {line.style: _short(line.label) for _, lines in chart.panels for line in lines}
    crowd = f"{len(names)} lines are too many to name." if len(names) > MAX_NAMED else ""
    named = {} if matrix or crowd else {style: name for style, name in names.items() if name}
    longest = max(map(len, named.values()), default=0)
    columns = max(1, min(len(named), int(width / (0.6 + 0.066 * longest))))
    warning = textwrap.wrap(f"{chart.warning} {'' if matrix else crowd}", int(18 * width))
    height = (PANEL[1] + 0.45 * matrix) * down + 0.17 * (len(warning) + -(-len(named) // columns))
    figure = Figure((width, height), layout="constrained")
    handles: dict[int, Any] = {}
    panels = []
    for position, (title, lines) in enumerate(chart.panels):
        axes = figure.add_subplot(down, across, position + 1)
        panels.append(axes)
        axes.set_title("\n".join(map(_short, title.strip().split("\n"))))
        axes.set_xlabel(_short(chart.x_title) if position + across >= count else "")
        axes.set_ylabel(_short(chart.y_title) if position % across == 0 else "")
        if not any(math.isfinite(mean) for line in lines for mean in line.mean):
            axes.text(0.5, 0.5, "no results", ha="center", color="grey", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[])
        elif matrix:
            image = _heat_map(axes, lines[0])
            if len(panels) == count:
                figure.colorbar(image, ax=panels, label="Accuracy (%)", shrink=0.8 / down**0.5)
        else:
            handles |= _lines(axes, lines, chart.kind)
    if shown := sorted(named.keys() & handles.keys()):
        legend = [handles[style] for style in shown], [named[style] for style in shown]
        figure.legend(*legend, loc="outside lower center", ncols=columns, columnspacing=1.2)
    if warning:
        figure.suptitle("\n".join(warning), x=0.01, ha="left", fontsize=7, color="#a33")
    return figure


def _lines(axes: Any, lines: list[Line], kind: str) -> dict[int, Any]:
    handles = {}
    ticks = list(dict.fromkeys(x for line in lines for x in line.x if x is not None))
    # Names, and numbers that would crowd on a linear axis, are spaced evenly.
    even = kind == "sensitivity" and any(isinstance(x, str) for x in ticks)
    if kind == "sensitivity" and not even:
        ticks.sort()
        even = len(ticks) > 2 and min(np.diff(ticks)) < (ticks[-1] - ticks[0]) / 10
    for line in lines:
        colour, mean, std = COLOURS[line.style % len(COLOURS)], np.array(line.mean), line.std
        dashes = DASHES[line.style // len(COLOURS) % len(DASHES)]
        look = {"color": colour, "marker": MARKERS[line.style % len(MARKERS)], "linestyle": dashes}
        band = {"color": colour, "alpha": 0.15, "linewidth": 0}
        if line.x == [None]:
            handles[line.style] = axes.axhline(mean[0], color=colour, linestyle="--")
            if math.isfinite(std[0]):
                axes.axhspan(mean[0] - std[0], mean[0] + std[0], **band)
        elif kind == "cost":
            axes.vlines(line.x, mean - std, mean + std, color=colour, linewidth=0.8)
            look |= {"linestyle": "", "fillstyle": "full" if dashes == "-" else "none"}
            (handles[line.style],) = axes.plot(line.x, mean, markersize=5, **look)
        else:
            kept = [i for i, x in enumerate(line.x) if x is not None]
            x = np.array([ticks.index(line.x[i]) if even else line.x[i] for i in kept])
            order = np.array(kept)[x.argsort()]
            x, mean, spread = np.sort(x), mean[order], np.array(std)[order]
            if len(lines) <= MAX_NAMED:
                axes.fill_between(x, mean - spread, mean + spread, **band)
            every = 1 if kind == "sensitivity" else 1 + len(x) // 13
            (handles[line.style],) = axes.plot(x, mean, markevery=every, **look)
    _scales(axes, lines, kind, ticks, even)
    return handles


def _scales(axes: Any, lines: list[Line], kind: str, ticks: list[Any], even: bool) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

    axes.grid(linewidth=0.6)
    axes.set_axisbelow(True)
    if kind == "sensitivity":
        words = [_short(str(x), 14) for x in ticks]
        if all(isinstance(x, int) and x > 0 and x % 1000 == 0 for x in ticks):
            words = [f"{x // 1000}k" for x in ticks]
        axes.set_xticks(range(len(ticks)) if even else ticks, words)
        room = 30 / max(len(ticks) - 1, 1)  # in characters, between two ticks
        if not even and ticks[1:]:
            room = 30 * min(np.diff(ticks)) / (ticks[-1] - ticks[0])
        axes.tick_params("x", labelrotation=45 if max(map(len, words), default=0) > room else 0)
    elif kind == "curve":
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    else:
        if min(ticks) > 0 and max(ticks) > 100 * min(ticks):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if max(ticks) >= 1e4 else "{x:g}")
    peaks = [max(map(abs, line.mean)) for line in lines]
    if kind == "curve" and max(peaks) > 100 * min(peaks) > 0 and min(peaks) < 1:
        axes.set_yscale("symlog", linthresh=1)  # D_t lies far below its bounds
        axes.yaxis.set_major_formatter("{x:g}")


def _heat_map(axes: Any, line: Line) -> Any:
    from matplotlib.ticker import MaxNLocator

    tasks = line.x[-1][0]
    matrix = np.full((tasks, tasks), np.nan)
    for (after, on), value in zip(line.x, line.mean, strict=True):
        matrix[after - 1, on - 1] = value
        if tasks <= 10:
            colour = "black" if value > 55 else "white"
            axes.text(on, after, f"{value:.0f}", ha="center", va="center", color=colour, size=6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    edges = np.arange(tasks + 1) + 0.5
    axes.set(aspect="equal", ylim=(edges[-1], edges[0]))
    return axes.pcolormesh(edges, edges, matrix, vmin=0, vmax=100, cmap="viridis")


def _short(text: str, limit: int = 48) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
