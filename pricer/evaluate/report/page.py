"""The parts of a page. Each escapes the text it is given."""

import io
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from pricer.errors import InputError

MOST_CHARTED = 12
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")

_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-9, 15),
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def decision(text: str) -> str:
    return f'<p class="decision">{escape(text)}</p>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="scrolls"><table>{line(headings, "th")}\n{body}</table></div>'


def chart(figure: Figure, caption: str) -> str:
    drawn = io.StringIO()
    figure.savefig(
        drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
    )
    svg = drawn.getvalue()
    return f"<figure>{svg[svg.index('<svg') :]}<figcaption>{escape(caption)}</figcaption></figure>"


def write(path: Path, title: str, parts: Iterator[str]) -> None:
    """The parts are made as they are read, so that their charts take the page's style."""
    template = Template(files("pricer.evaluate.report").joinpath("page.html").read_text())
    with mpl.rc_context(_STYLE):
        page = template.substitute(title=escape(title), body="\n".join(parts))
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
