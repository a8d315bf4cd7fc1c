"""Which of four things a comparison shows, and how many fresh examples would settle it."""

from fractions import Fraction

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Limit, gated
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.worst import WorstSlice
from riskcert.certificate.statement import Statement
from riskcert.report.explanations import NAME_LENGTH, short_name
from riskcert.text import printable, shortened

_MOST_LINES = 5


def verdict_lines(certificate: Certificate) -> list[str]:
    """For the challengers that the gate reads, the worst first, or else for the best one."""
    said, gate = statements(certificate), certificate.gate
    if said[0].quantity.baseline is None:
        return []
    ceiling = Limit(gate.max_risk, gate.min_score).ceiling(said[0].quantity) if gate else None
    read = sorted(gated(said, gate.require if gate else ()), key=lambda each: -each.claim.upper)
    margin = max(ceiling or Fraction(0), Fraction(0))
    where = " on the worst slice" * isinstance(said[0].quantity, WorstSlice)
    return [
        printable(f"Verdict on {_pair(each)}{where}{each.where()}: ")
        + _verdict(certificate, each, margin)
        for each in read[:_MOST_LINES]
    ]


def _pair(statement: Statement) -> str:
    baseline = shortened(statement.quantity.baseline or "", NAME_LENGTH)
    return f"{short_name(statement)} against {baseline}"


def _verdict(certificate: Certificate, statement: Statement, margin: Fraction) -> str:
    claim = statement.claim
    is_worse = claim.lower is not None and claim.lower > 0
    if claim.upper < 0:
        return "better."
    if margin and claim.upper <= margin:
        return f"no worse than the margin of {float(margin):g}{', though worse' * is_worse}."
    return (
        "worse." if is_worse else f"undecided. {_outlook(certificate, statement, margin)}".strip()
    )


def _outlook(certificate: Certificate, statement: Statement, margin: Fraction) -> str:
    from riskcert.rules.projection import CHANCE_TO_DECIDE, examples_to_decide

    claim = statement.claim
    hopeful = claim.empirical_risk < margin
    leaves = [
        (leaf, [each.name for each in leaf.candidates].index(claim.predictor.name or ""))
        for leaf in certificate.proofs[claim.proof].leaves()
        if isinstance(leaf, SelectionProof) and leaf.n and claim.predictor.name
    ]
    shares = [
        e.delta for e in certificate.ledger if e.proof == claim.proof and "lower" not in e.key
    ]
    if not leaves or not shares or any(leaf.anytime for leaf, _ in leaves):
        return ""
    # To show the worse of two sides, δ is halved, and without a gate it is split among slices.
    delta = sum(shares) / (1 if hopeful or leaves[0][0].two_sided else 2 * len(leaves))
    aim = margin if hopeful else Fraction(0)
    sizes = [examples_to_decide(leaf, at, delta, aim, below=hopeful) for leaf, at in leaves]
    found = [size for size in sizes if size is not None]
    if not found or (hopeful and len(found) < len(sizes)):
        remedy = "" if margin else " Give a margin, with --min-score or --max-risk."
        return f"On the sample it is too close to call at any realistic size.{remedy}"
    size = max(found) if hopeful else min(found)
    quantity = leaves[0][0].quantity
    units = quantity.counted(size).replace("hands", f"{quantity.mean.unit}s of each task")
    where = " of each slice" if len(leaves) > 1 else ""
    outcome = "worse, given --two-sided" + " and no limit" * (len(leaves) > 1)
    if hopeful:
        outcome = "no worse than the margin" if margin else "better"
    return (
        f"If this sample is typical, about {float(f'{size:.2g}'):,.0f} fresh {units}{where} would "
        f"show it {outcome}, {CHANCE_TO_DECIDE:.0%} of the time. That is an estimate, not a claim."
    )
