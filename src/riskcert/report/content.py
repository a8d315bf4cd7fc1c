"""A verified certificate as plain text and rows, ready for any format. Nothing here is escaped."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from pathlib import Path

from riskcert.certificate.document import Certificate
from riskcert.certificate.records import Claim
from riskcert.report import explanations, wording
from riskcert.report.gate import Gate
from riskcert.report.text import shortened
from riskcert.verifier.verification import verify

_CLAIMS_SHOWN = 100
_SHARES_SHOWN = 16
_LABEL_LENGTH = 200
_NO_GATE = Gate()


@dataclass(frozen=True)
class ClaimTable:
    """The first `text_columns` columns hold words, and the rest hold figures."""

    lead: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int
    note: str


class Report:
    """It can be built only from a certificate that verifies."""

    def __init__(self, source: Certificate | str | os.PathLike[str], gate: Gate = _NO_GATE) -> None:
        self.verification = verify(source)
        self.certificate = certificate = self.verification.certificate
        self.claim = claim = certificate.claims[0]
        self.verdict = gate.judge(claim)
        self.file_name = _file_name(source)
        self.label = shortened(wording.claim_label(claim), _LABEL_LENGTH)
        self.sentence = wording.guarantee_sentence(certificate)
        self.method = wording.method_line(certificate)
        self.meaning = explanations.meaning(certificate)
        self.limits = explanations.limits(certificate)

    def highlights(self) -> list[tuple[str, str]]:
        """The few figures to remember, each with its caption."""
        claim, quantity = self.claim, explanations.quantity(self.claim)
        sign = "≥" if wording.speaks_of_scores(claim) else "≤"
        figures = [(f"{sign} {wording.guaranteed(claim)}", f"certified {quantity}")]
        if claim.n:
            figures.append((wording.observed(claim), "on the sample"))
        counted = claim.unit + "s" * (claim.n != 1)
        if explanations.is_out_of_bag(self.certificate):
            counted = f"out-of-bag {counted}, at least"
        return [
            *figures,
            (f"{claim.n:,}", counted),
            (wording.confidence(self.certificate.delta), "confidence"),
        ]

    def parts(self) -> list[tuple[str, str, str]]:
        """The name, figure and explanation of each row of the sum."""
        rows = zip(
            wording.part_figures(self.claim), explanations.part_notes(self.claim), strict=True
        )
        return [(*figure, note) for figure, note in rows]

    def claims(self) -> ClaimTable | None:
        claims = self.certificate.claims[:_CLAIMS_SHOWN]
        if len(claims) == 1:
            return None
        columns = {
            "claim": [shortened(text, _LABEL_LENGTH) for text in explanations.row_labels(claims)]
        }
        # A column that would say the same in every row is left out.
        for title, cells in {
            "measure": [explanations.quantity(claim) for claim in claims],
            "n": [f"{claim.n:,}" for claim in claims],
        }.items():
            if len(set(cells)) > 1:
                columns[title] = cells
        columns["on the sample"] = [wording.observed(c) if c.n else "" for c in claims]
        for end in _ends(self.claim):
            cells = [_limits(claim)[end] or "" for claim in claims]
            if any(cells):
                columns[end] = cells
        lead = explanations.LEADS["claims"]
        if (baseline := explanations.shared_baseline(claims)) is not None:
            lead += f" Each figure is the candidate's minus that of {baseline}."
        hidden = len(self.certificate.claims) - len(claims)
        return ClaimTable(
            lead,
            list(columns),
            list(zip(*columns.values(), strict=True)),
            text_columns=1 + ("measure" in columns),
            note=f"The certificate holds {hidden:,} more." if hidden else "",
        )

    def ledger(self) -> list[tuple[str, str, float]]:
        """Each share's purpose, its figure and its fraction of δ."""
        delta = self.certificate.delta
        shares = [(entry.purpose, entry.delta) for entry in self.certificate.ledger]
        unspent = delta - math.fsum(share for _, share in shares)
        if len(shares) > _SHARES_SHOWN:
            shares.sort(key=lambda share: -share[1])
            rest = [share for _, share in shares[_SHARES_SHOWN - 1 :]]
            shares[_SHARES_SHOWN - 1 :] = [(f"{len(rest):,} more shares", math.fsum(rest))]
        if unspent > delta * 1e-6:
            shares.append(("not spent", unspent))
        return [(purpose, _share_figure(share), share / delta) for purpose, share in shares]

    def assumptions(self, status: str) -> list[str]:
        return [item.text for item in self.certificate.assumptions if item.status == status]

    def commands(self) -> list[tuple[str, str]]:
        """Each way to verify, after the sentence that introduces it."""
        command = f"riskcert verify {self.file_name}"
        commands = [(explanations.LEADS["verify"], command)]
        if self.certificate.reading is not None:
            commands.append((explanations.LEADS["recount"], f"{command} --data FILE..."))
        return commands

    def checks(self) -> list[tuple[str, str]]:
        """What verification covered and what it did not, then the method, hashes and seeds."""
        certificate, assumed = self.certificate, self.assumptions("declared")
        trusted = [text for text in self.verification.declared if text not in assumed]
        facts = {
            "Recomputed": "; ".join(self.verification.recomputed),
            "Taken from the file": "; ".join(trusted),
            "Method": self.method,
            "KL": self.claim.kl_reason,
            "Data hash": certificate.data_hash,
            "Model hash": certificate.model_hash,
            "Seeds": ", ".join(f"{name} = {seed}" for name, seed in certificate.seeds.items()),
        }
        return [(name, text) for name, text in facts.items() if text]


def _ends(claim: Claim) -> tuple[str, str]:
    """The words for the guaranteed end of a claim, then for its other end."""
    return ("at least", "at most") if wording.speaks_of_scores(claim) else ("at most", "at least")


def _limits(claim: Claim) -> dict[str, str | None]:
    return dict(zip(_ends(claim), (wording.guaranteed(claim), wording.at_best(claim)), strict=True))


def _share_figure(share: float) -> str:
    """Three digits, rounded down. A stored share is a hair low: 0.01 must not show as 0.00999."""
    return f"{float(Context(prec=3, rounding=ROUND_FLOOR).create_decimal(f'{share:.12g}')):g}"


def _file_name(source: Certificate | str | os.PathLike[str]) -> str:
    """The name for a command that readers will paste, so never one that a shell would act on."""
    name = "" if isinstance(source, Certificate) else Path(source).name
    return name if re.fullmatch(r"\w[\w.-]*", name) else "certificate.json"
