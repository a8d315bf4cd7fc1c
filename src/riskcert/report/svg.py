"""A plot as an element of a page: its text stays text, and it takes the page's colours."""

import io
import warnings
from xml.etree import ElementTree

from matplotlib import style
from matplotlib.figure import Figure

from riskcert.report.canvas import WIDTH, Plot
from riskcert.text import printable

_INK = "#010101"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10.0,
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
}


def inline_svg(plot: Plot, name: str) -> str:
    """`name` seeds the element's ids, so they differ between plots but not between runs."""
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
