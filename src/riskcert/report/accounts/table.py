"""Finds the account that a certificate has, if any."""

from riskcert.certificate.document import Certificate
from riskcert.report.accounts.account import Account
from riskcert.report.accounts.judge import of_judge
from riskcert.report.accounts.ranks import of_ranks
from riskcert.report.accounts.thresholds import of_threshold


def account_of(certificate: Certificate) -> Account | None:
    return next(filter(None, (of(certificate) for of in (of_ranks, of_threshold, of_judge))), None)
