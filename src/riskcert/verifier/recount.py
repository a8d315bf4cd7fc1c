"""Checks the statistics in a selection proof against the table itself."""

import math

import numpy as np

from riskcert.certificate.proofs.selection import LearntPrior, SelectionProof
from riskcert.evidence.summary import Summariser, Summary
from riskcert.evidence.table import LossTable
from riskcert.verifier.replay import require


def recount_selection(proof: SelectionProof, table: LossTable) -> str:
    learnt = proof.prior if isinstance(proof.prior, LearntPrior) else None
    summariser = (
        Summariser(table.names, share=learnt.share, seed=learnt.seed)
        if learnt
        else Summariser(table.names)
    )
    summary = table.rows.total(summariser)
    check_summary(proof, summary)
    return summary.data_hash


def check_summary(proof: SelectionProof, summary: Summary) -> None:
    require(summary.n == proof.n, f"the data give n = {summary.n}, not {proof.n}")
    require(
        len(summary.names) == proof.candidate_count,
        f"the data hold {len(summary.names)} candidates, not {proof.candidate_count}",
    )

    prior = None
    if isinstance(proof.prior, LearntPrior) and summary.set_aside:
        require(summary.set_aside.n == proof.prior.n, "the data give the prior other rows")
        totals = summary.set_aside.totals()
        prior = np.exp(-proof.prior.sharpness * (totals - totals.min()))
        prior /= prior.sum()

    columns = {name: column for column, name in enumerate(summary.names)}
    for candidate in proof.candidates:
        require(candidate.name in columns, f"the data have no candidate {candidate.name!r}")
        column = columns[candidate.name]
        require(
            candidate.losses == tuple(summary.losses.masses[column].tolist())
            and candidate.gains in (None, tuple(summary.gains.masses[column].tolist())),
            f"the data give {candidate.name!r} other losses than the certificate records",
        )
        require(
            prior is None
            or math.isclose(candidate.prior, prior[column], rel_tol=1e-8, abs_tol=1e-299),
            f"the rows set aside give {candidate.name!r} another prior mass",
        )
