"""Finds the section that a certificate has, if any."""

from riskcert.certificate.document import Certificate
from riskcert.report.sections import Section
from riskcert.report.sections.judge import of_judge
from riskcert.report.sections.race import of_race
from riskcert.report.sections.ranks import of_ranks
from riskcert.report.sections.requirements import of_protocol
from riskcert.report.sections.slices import of_slices
from riskcert.report.sections.thresholds import of_threshold


def section_of(certificate: Certificate) -> Section | None:
    kinds = (of_protocol, of_slices, of_ranks, of_race, of_threshold, of_judge)
    return next(filter(None, (of(certificate) for of in kinds)), None)
