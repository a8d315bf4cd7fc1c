"""A page that needs no other file and runs no script, and a fragment for notebooks."""

import base64
from dataclasses import dataclass
from html import escape

from markupsafe import Markup

from riskcert.certificate.document import Certificate
from riskcert.errors import RiskcertError
from riskcert.report.content import Report
from riskcert.report.templating import fill

_LARGEST_ATTACHMENT = 1_000_000


@dataclass(frozen=True)
class _Gauge:
    """The whole range, and places on it in percent: the certified zone and the sample's figure."""

    low: str
    high: str
    start: float
    end: float
    observed: float


def page(report: Report) -> str:
    from riskcert.report.canvas import inline_svg
    from riskcert.report.plots import available_plots

    plots = available_plots(report.as_gated)
    saved = report.certificate.to_json().encode()
    return fill(
        "page.html.jinja",
        escape,
        report=report,
        gauge=_gauge(report),
        plots=plots,
        drawings={kind: Markup(inline_svg(plot, kind)) for kind, plot in plots.items()},
        attachment=base64.b64encode(saved).decode() if len(saved) <= _LARGEST_ATTACHMENT else None,
    )


def notebook_fragment(certificate: Certificate) -> str:
    """It has no plots, so that showing a certificate never waits for Matplotlib."""
    try:
        report = Report(certificate)
    except RiskcertError as error:
        return fill("refusal.html.jinja", escape, reason=str(error).rstrip("."))
    return fill("notebook.html.jinja", escape, report=report, gauge=_gauge(report))


def _gauge(report: Report) -> _Gauge | None:
    statement, claim = report.first, report.first.claim
    if claim.scale is None or not (claim.n and report.has_parts):
        return None
    low, high = claim.scale.low, claim.scale.high
    if statement.quantity.baseline is not None:
        low, high = low - high, high - low

    def place(loss: float) -> float:
        value = float(statement.in_user_terms(loss))
        return round(min(max((value / 2 - low / 2) / (high / 2 - low / 2), 0), 1) * 100, 2)

    best = 100 * statement.scores if claim.lower is None else place(claim.lower)
    start, end = sorted((place(claim.upper), best))
    return _Gauge(f"{low:g}", f"{high:g}", start, end, place(claim.empirical_risk))
