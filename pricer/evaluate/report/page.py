"""The parts of a page. Each escapes the text it is given."""

import io
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from msgspec import json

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


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def bullets(items: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Each is a text, and any names to fold under it."""
    parts = (
        escape(text) + (folded("Show them", note(", ".join(names))) if names else "")
        for text, names in items
    )
    return "<ul>" + "".join(f"<li>{part}</li>" for part in parts) + "</ul>"


def folded(label: str, part: str) -> str:
    return f"<details><summary>{escape(label)}</summary>{part}</details>"


def slot(name: str) -> str:
    """For the page's script to fill."""
    return f'<div id="{name}"><noscript>This part needs JavaScript.</noscript></div>'


def data(value: object) -> str:
    text = json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json" id="data">{text}</script>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], wide: Sequence[str] = ()) -> str:
    """A phone leaves out the `wide` columns."""
    kinds = [' class="wide"' * (heading in wide) for heading in headings]

    def line(cells: Sequence[str], tag: str) -> str:
        parts = (
            f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=False)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="scrolls"><table>{line(headings, "th")}\n{body}</table></div>'


def chart(figure: Figure, caption: str) -> str:
    drawn = io.StringIO()
    figure.savefig(
        drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
    )
    svg = drawn.getvalue()
    return f"<figure>{svg[svg.index('<svg') :]}<figcaption>{escape(caption)}</figcaption></figure>"


def write(path: Path, title: str, parts: Iterator[str], script: str | None = None) -> None:
    """The parts are made as they are read, so that their charts take the page's style."""
    folder, allowed = files("pricer.evaluate.report"), "'none'"
    with mpl.rc_context(_STYLE):
        body = "\n".join(parts)
    if script:  # no other can run, whatever a name holds
        code = folder.joinpath(script).read_text(encoding="utf-8")
        allowed = f"'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"
        body += f"\n<script>{code}</script>"
    template = Template(folder.joinpath("page.html").read_text(encoding="utf-8"))
    page = template.substitute(title=escape(title), body=body, scripts=allowed)
    try:
        path.write_text(page, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
