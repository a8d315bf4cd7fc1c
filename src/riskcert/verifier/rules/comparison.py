"""Replays paired differences: a selection's bounds, carried from [0, 1] back to [-1, 1]."""

from dataclasses import replace

from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.evidence.pairing import pair_up
from riskcert.evidence.table import LossTable
from riskcert.verifier.recount import check_summary
from riskcert.verifier.replay import Replay, Rule, Shares, require
from riskcert.verifier.rules.selection import replay_selection


def replay_comparison(proof: ComparisonProof, shares: Shares) -> Replay:
    require(proof.paired.bound == "betting", "a comparison rests on the betting bound")
    halved = replay_selection(proof.paired, shares)
    statements = tuple(
        replace(
            statement,
            empirical_risk=2 * statement.empirical_risk - 1,
            upper=2 * statement.upper - 1,
            lower=None if statement.lower is None else 2 * statement.lower - 1,
            subject=proof.baseline,
            difference=True,
        )
        for statement in halved.statements
    )
    return replace(
        halved, statements=statements, statistics=("n and the summaries of the paired differences",)
    )


def recount_comparison(proof: ComparisonProof, table: LossTable) -> str:
    require(proof.baseline in table.names, f"the data have no baseline {proof.baseline!r}")
    require(len(table.names) > 1, "the data hold the baseline alone")
    pairs = pair_up(table, proof.baseline)
    check_summary(proof.paired, pairs.summary)
    return pairs.data_hash


RULES = (Rule(ComparisonProof, replay_comparison, recount_comparison),)
