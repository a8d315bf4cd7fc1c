"""Formulas become MathML as the site is built, so a browser needs no script and no network."""

from itertools import pairwise
from xml.etree.ElementTree import Element, tostring
from xml.sax.saxutils import unescape

from docutils import nodes
from latex2mathml.converter import convert_to_element
from sphinx.util import logging

FUNCTIONS = {"ln", "log", "exp"}
CLOSING = {"&#x00029;", "]"}


def _is_function(element):
    return (element[0] if element.tag in ("msub", "msup") else element).text in FUNCTIONS


def _space_functions(formula):
    """As TeX does, set a thin space between a function's name and an operand on either side."""
    for row in list(formula.iter("mrow")):
        for left, right in pairwise(list(row)):
            before = _is_function(right) and (left.tag != "mo" or left.text in CLOSING)
            after = _is_function(left) and right.tag != "mo"
            if before or after:
                row.insert(list(row).index(right), Element("mspace", width="0.167em"))


def _mathml(node, display):
    formula = convert_to_element(node.astext(), display=display)
    _space_functions(formula)
    mathml = unescape(tostring(formula, encoding="unicode"))  # its text is escaped already
    if ">\\" in mathml:  # an unknown command is passed on as text
        logging.getLogger(__name__).warning("unknown command in %s", node.astext(), location=node)
    return mathml


def _inline(writer, node):
    writer.body.append(_mathml(node, "inline"))
    raise nodes.SkipNode


def _block(writer, node):
    writer.body.append(f'<div class="math">{_mathml(node, "block")}</div>')
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
