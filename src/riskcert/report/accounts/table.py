"""Finds the account that a certificate has, if any."""

from riskcert.certificate.document import Certificate
from riskcert.report.accounts.account import Account
from riskcert.report.accounts.judge import of_judge
from riskcert.report.accounts.ranks import of_ranks
from riskcert.report.accounts.requirements import of_protocol
from riskcert.report.accounts.slices import of_slices
from riskcert.report.accounts.thresholds import of_threshold


def account_of(certificate: Certificate) -> Account | None:
    kinds = (of_protocol, of_slices, of_ranks, of_threshold, of_judge)
    return next(filter(None, (of(certificate) for of in kinds)), None)
