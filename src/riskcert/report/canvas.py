"""What all the plots share. They are narrow, with names above the marks, so they fit a phone."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from riskcert.certificate.statement import Statement
from riskcert.text import printable, shortened

WIDTH = 4.4
# Mid-tones, which show on a light and on a dark background.
CERTIFIED = "#13917c"
MEASURED = "#7d8896"
ALLOWANCE = "#d9822b"

_LINE_POINTS = WIDTH * 72 - 22
_LONGEST_LINE = 65
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_INK = "#010101"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10.0,
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
}


@dataclass(frozen=True)
class Plot:
    """`description` stands in for the picture; `lead` is the paragraph that introduces it."""

    draw: Callable[[Axes], None]
    height: float
    description: str
    lead: str = ""


def shown(statement: Statement, loss: float) -> float:
    """Where a loss lies on an axis that is in the user's terms."""
    return float(statement.in_user_terms(float(loss)))


def _fitted(text: str, points: float) -> str:
    """Text for one line that is `points` wide."""
    text = printable(text)
    for length in range(_LONGEST_LINE, 2, -2):
        line = shortened(text, length)
        if _width(line) <= points:
            break
    return line


def _width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]


def rows_height(count: int) -> float:
    return 0.85 + 0.46 * count


def label_rows(ax: Axes, rows: Sequence[tuple[str, str]], axis: str) -> None:
    """Row i is at y = i, from the top, under its name on the left and its figure on the right."""
    ax.set_ylim(len(rows) - 0.6, -0.75)
    ax.set_yticks([])
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.set_xlabel(_fitted(axis, _LINE_POINTS), **_LITERAL)
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    for row, (name, figure) in enumerate(rows):
        figure = _fitted(figure, _LINE_POINTS / 2)
        name = _fitted(name, _LINE_POINTS - _width(figure) - 6)
        ax.axhline(row, color=MEASURED, linewidth=0.6, alpha=0.35, zorder=0)
        for x, side, text in ((0, "left", name), (1, "right", figure)):
            label = ax.text(x, row - 0.3, text, horizontalalignment=side, **_LITERAL)
            label.set(transform=ax.get_yaxis_transform(), clip_on=True, in_layout=False)


def label_curve(ax: Axes, across: str, up: str) -> None:
    ax.spines[["right", "top"]].set_visible(False)
    ax.grid(color=MEASURED, linewidth=0.6, alpha=0.25)
    ax.yaxis.set_major_formatter("{x:.10g}")  # an offset would be printed over the legend
    ax.locator_params(axis="y", nbins=5)
    ax.set_xlabel(_fitted(across, _LINE_POINTS * 0.8), **_LITERAL)
    ax.set_ylabel(_fitted(up, _LINE_POINTS * 0.6), **_LITERAL)


def legend(ax: Axes, columns: int = 2) -> None:
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.02),
        ncols=columns,
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.6,
    )


def inline_svg(plot: Plot, name: str) -> str:
    """An element of a page: its text stays text, and it takes the page's colours.

    `name` seeds the element's ids, so they differ between plots but not between runs.
    """
    drawn = io.BytesIO()
    with style.context(["default", {**_STYLE, "svg.hashsalt": name}]), warnings.catch_warnings():
        # The browser draws the text in its own fonts, so a glyph that Matplotlib lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(WIDTH, plot.height), layout="constrained")
        plot.draw(figure.subplots())
        figure.savefig(drawn, format="svg", transparent=True)

    root = ElementTree.fromstring(drawn.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {
            key.rpartition("}")[2]: value.replace(_INK, "currentColor")
            for key, value in element.attrib.items()
            if (element.tag, key) != ("g", "id")  # "figure_1" would recur in every plot
        }
    # The metadata holds a date, and the style sheet would apply to the whole page.
    for element in [*root.findall("metadata"), *root.findall("defs[style]")]:
        root.remove(element)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img"}
    root.set("aria-label", printable(plot.description))
    return ElementTree.tostring(root, encoding="unicode")
