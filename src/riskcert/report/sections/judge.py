"""What a judge added to the trusted labels."""

from typing import TYPE_CHECKING, NamedTuple

from riskcert.certificate.document import Certificate, headline
from riskcert.certificate.quantities import Judged
from riskcert.report.sections import Section

if TYPE_CHECKING:
    from riskcert.rules.projection import LabelsAlone

_LIMITS = ["It is about the trusted labels. It says nothing of how good the judge is."]


class JudgeFigures(NamedTuple):
    """For the first claim. The two means are in the user's terms."""

    labels: int
    mean: float
    rows: int
    judged: float
    alone: "LabelsAlone"


def judge_figures(certificate: Certificate) -> JudgeFigures | None:
    found = next((each.values for each in certificate.premises if each.code == "judge-sample"), {})
    try:
        labels, rows = int(found["labels"]), int(found["rows"])
        mean, spread, judged = (float(found[name]) for name in ("mean", "spread", "judged"))
    except (KeyError, ValueError):
        return None
    from riskcert.rules.projection import labels_alone

    alone = labels_alone(certificate, labels, mean, spread)
    return None if alone is None else JudgeFigures(labels, mean, rows, judged, alone)


def of_judge(certificate: Certificate) -> Section | None:
    first = headline(certificate)
    if (quantity := first.quantity.layer(Judged)) is None:
        return None
    heading = "What the judge was worth"
    if not quantity.weight:
        unused = "Too few examples lack a label for the judge to help, so the labels stand alone."
        return Section(key="judge", heading=heading, findings=[unused], limits=_LIMITS)
    if (found := judge_figures(certificate)) is None:
        return None
    findings = [
        f"With the judge, the {found.labels:,} trusted labels were worth about "
        f"{found.alone.worth:,}: so many alone would leave the same margin."
    ]
    if found.alone.worth < found.labels:
        findings.append(
            "So the judge did not help. Next time, use a better one or a smaller --judge-weight."
        )
    alone = f"about {first.figure(found.alone.upper, upward=True)}"
    return Section(
        key="judge",
        heading=heading,
        findings=findings,
        caption="That figure and the last two rows are estimates, not claims.",
        header=("from", "on the sample", first.ends()[0]),
        rows=[
            ("both, as certified", first.observed(), first.guaranteed()),
            (f"the judge alone, on {found.rows:,}", f"{found.judged:.4g}", ""),
            (f"the labels alone, on {found.labels:,}", f"{found.mean:.4g}", alone),
        ],
        limits=_LIMITS,
    )
