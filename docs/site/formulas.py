"""Formulas become MathML as the site is built, so a browser needs no script and no network."""

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging


def _mathml(node, display):
    mathml = convert(node.astext(), display=display)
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
