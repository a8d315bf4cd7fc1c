"""JUnit XML, which CI servers show as tests: verification, the gate and each requirement."""

from html import escape

from riskcert.certificate.document import MIRRORED
from riskcert.report.content import Report
from riskcert.report.templating import fill


def suite(report: Report) -> str:
    fields = {name: getattr(report.certificate, name) for name in (*MIRRORED, "delta")}
    fields["predictor"] = report.label
    properties = {name: value for name, value in fields.items() if value is not None}
    return fill("junit.xml.jinja", escape, report=report, properties=properties)
