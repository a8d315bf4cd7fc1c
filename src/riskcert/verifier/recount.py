"""Runs a certificate's queries on the table again, and holds its evidence against the answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from riskcert.certificate.document import Certificate, leaves_of
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Derived, Direct
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.proofs.selection import (
    Counted,
    LearntPrior,
    Masses,
    SelectionProof,
    UniformPrior,
)
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import Judged, Macro, Measured, Quantity
from riskcert.certificate.records import Scale
from riskcert.chance import Seed
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.cuts import Cuts, cuts_of_block
from riskcert.evidence.grouping import GroupQuery, Groups
from riskcert.evidence.histogram import Histogram
from riskcert.evidence.pairs import Pairs
from riskcert.evidence.provenance import provenance
from riskcert.evidence.queries import AnyQuery, ask, missing_premises
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.evidence.tally import Tally
from riskcert.migrations.certificates import Habits, blunt_sharpness, habits_of
from riskcert.migrations.logs import as_issued
from riskcert.readers.opening import open_table
from riskcert.verifier import slices
from riskcert.verifier.ranges import scale_of
from riskcert.verifier.replay import require


class Recount(NamedTuple):
    """A rule's query, and the check of its proof against the answer."""

    query: Callable[[Any], AnyQuery]
    confirm: Callable[[Any, Sequence[Any]], None]


def recount(certificate: Certificate, data: Any) -> LossTable:
    """The table, once it is known to be the one that the certificate is about."""
    leaves = leaves_of(certificate)
    if certificate.reading is None or any(type(leaf) not in _RECOUNTS for leaf in leaves):
        raise InputError(
            "This certificate was not issued for a table, so there is no table to check it "
            "against. Verify it without the data or, in Python, give its model as well."
        )
    habits = habits_of(certificate)
    table = _table(data, certificate)
    for leaf in leaves:
        _check_shape(leaf, table, habits)
        slices.check_labels(leaf, table)
    queries = [_RECOUNTS[type(leaf)].query(leaf) for leaf in leaves]
    answers = ask(table, distinct := list(dict.fromkeys(queries)))
    found = dict(zip(distinct, answers.summaries, strict=True))
    groups: dict[Quantity, Groups] = {
        leaf.quantity: found[query]
        for leaf, query in zip(leaves, queries, strict=True)
        if isinstance(query, GroupQuery)
    }
    slices.check_coverage(certificate, groups)
    for leaf, query in zip(leaves, queries, strict=True):
        own = groups[leaf.quantity].summary(leaf.quantity) if groups else found[query]
        _RECOUNTS[type(leaf)].confirm(leaf, [own])
        if isinstance(prior := getattr(leaf, "prior", None), LearntPrior):
            assert own.set_aside is not None
            due = blunt_sharpness(prior.n) if habits.blunt_prior else own.set_aside.sharpness()
            require(
                math.isclose(prior.sharpness, due),
                "the rows set aside give the prior another sharpness",
            )
        require(
            leaf.quantity.mean.loss != "0-1" or answers.zero_one,
            "the loss is called 0-1, but the data have values in between",
        )
    require(
        answers.data_hash == certificate.data_hash,
        "the data's hash is not the one that the certificate records",
    )
    table = provenance(table, answers, [leaf.quantity for leaf in leaves])
    if not habits.fewer_records:
        confirmed = {e.worded() for e in (*table.premises, *_judge_premises(leaves, groups))}
        # A check that bears on no claim is still true of the data.
        confirmed |= {each.worded() for each in missing_premises(answers.missing)}
        for stated in (each.worded() for each in certificate.premises):
            require(
                stated.status == "declared" or stated in confirmed,
                f"the data do not bear out the check {stated.text!r}",
            )
    if not habits.unsettled_doubts:
        _check_caution(certificate, leaves, _settled(table))
        require(
            isinstance(certificate.proofs[0], Derived)
            or all(each in certificate.premises for each in _judge_premises(leaves[:1], groups)),
            "it leaves out what its judge and its labels say alone",
        )
    if not habits.constant_seeds:
        _check_deals(certificate, groups)
    return table


def _check_deals(certificate: Certificate, groups: Mapping[Quantity, Groups]) -> None:
    """A seed that was searched for must not pass for one that the rows gave."""
    own = next((int(e.values["seed"]) for e in certificate.premises if e.code == "own-seed"), None)
    due: dict[int, Seed] = {}
    for quantity, found in groups.items():
        if dealt := quantity.layer(Macro) or quantity.layer(Judged):
            seed = due[id(found)] = due.get(id(found)) or found.deal_seed(own)
            require(
                premise("fresh-seed", seed=dealt.seed) in certificate.premises
                if seed.origin == "fresh"
                else dealt.seed == seed.value,
                "the data, in the order of their ids or rows, do not give its deal",
            )


def _check_caution(certificate: Certificate, leaves: Sequence[Direct], table: LossTable) -> None:
    """Nothing that reading the data assumes, doubts or pays for may be left out."""
    for needed in (each.worded() for each in table.premises):
        require(needed in certificate.assumptions, f"it leaves out that {needed.text!r}")
    require(certificate.warnings == table.warnings, "the data give other warnings than it records")
    for leaf in leaves if table.rivals else ():
        if isinstance(leaf, SelectionProof) and isinstance(leaf.prior, UniformPrior):
            require(
                leaf.prior.tried >= leaf.candidate_count + table.rivals,
                "it does not pay for every column that may be a candidate",
            )


def _judge_premises(leaves: Sequence[Direct], groups: Mapping[Quantity, Groups]) -> list[Premise]:
    """What the data say of each judge, once the counts are known to have decided on its use."""
    found = []
    for leaf in leaves:
        if isinstance(leaf, SelectionProof) and (judged := leaf.quantity.layer(Judged)):
            own = groups[leaf.quantity]
            require(
                bool(own.fewest_labels) == bool(judged.weight),
                "it uses or leaves out its judge against what the numbers of labels decide",
            )
            first = leaf.candidates[leaf.posteriors[0].members[0]]
            found += own.judge_premises(leaf.quantity, first.name)
    return found


def _table(data: Any, certificate: Certificate) -> LossTable:
    """Read as the issuer read it. A table that is open already is read again, in our sight."""
    reading = certificate.reading
    assert reading is not None
    reading = msgspec.structs.replace(reading, named=_named(certificate))
    if not isinstance(data, LossTable):
        if reading.manifest:
            from riskcert.readers.manifest import find_manifest

            reading = msgspec.structs.replace(reading, manifest=find_manifest(certificate, data))
        table = open_table(data, as_issued(reading, certificate))
    else:
        needs = {name: getattr(reading, name) for name in ("labels", "measures", "by", "named")}
        options = msgspec.structs.replace(data.options, **needs)
        table = data.reopen(as_issued(options, certificate)) if data.reopen else data
    return table if habits_of(certificate).unsettled_doubts else _settled(table)


def _settled(table: LossTable) -> LossTable:
    try:
        return table.settled()
    except InputError as error:
        raise VerificationError("the data would be refused: " + str(error).rstrip(".")) from error


def _named(certificate: Certificate) -> tuple[str, ...]:
    """The candidates that the user named. An old certificate's reader took them all as named."""
    proof, gate = certificate.proofs[0], certificate.gate
    if habits_of(certificate).unsettled_doubts and certificate.columns:
        return certificate.columns.used
    if isinstance(proof, ProtocolProof):
        return proof.parsed.named
    required = gate.require if gate and not isinstance(gate.require, str) else ()
    return (*filter(None, [proof.about().baseline]), *required)


def _check_shape(proof: Direct, table: LossTable, habits: Habits) -> None:
    mean, baseline = proof.quantity.mean, proof.quantity.baseline
    measured = proof.quantity.layer(Measured)
    found = scale_of(measured.results, table.scale) if measured else table.scale
    scale = mean.scale
    if isinstance(proof, ThresholdProof):  # a rate has its own range, and a label no direction
        scale = Scale(
            table.scale.low, table.scale.high, table.scale.scores or proof.quantity.of_labels
        )
    require(
        (scale, mean.unit) == (found, table.unit),
        "the data have another range, direction or unit than the certificate states",
    )
    worst_run = table.worst_run and not (measured and measured.results.reduces_runs)
    require(
        habits.fewer_records or mean.worst_run == worst_run,
        "the data's runs are reduced otherwise than the certificate states",
    )
    if baseline is not None:
        require(baseline in table.names, f"the data have no baseline {baseline!r}")
        require(len(table.names) > 1, "the data hold the baseline alone")


def _selection_query(proof: SelectionProof) -> GroupQuery:
    learnt = proof.prior if isinstance(proof.prior, LearntPrior) else None
    return GroupQuery.behind(
        proof.quantity,
        whole_counts=proof.bound in WHOLE_COUNTS,
        two_sided=proof.two_sided,
        share=learnt.share if learnt else None,
        seed=learnt.seed if learnt else 0,
    )


def confirm_selection(proof: SelectionProof, summaries: Sequence[Summary]) -> None:
    (summary,) = summaries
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
            _agrees(candidate.losses, summary.losses, column)
            and (candidate.gains is None or _agrees(candidate.gains, summary.gains, column)),
            f"the data give {candidate.name!r} other losses than the certificate records",
        )
        require(
            prior is None
            or math.isclose(candidate.prior, prior[column], rel_tol=1e-8, abs_tol=1e-299),
            f"the rows set aside give {candidate.name!r} another prior mass",
        )


def _agrees(stated: Masses | Counted, found: Tally | Histogram | None, column: int) -> bool:
    if isinstance(stated, Counted) and found:
        recounted = Histogram.of(found).rounded_to(column, stated.knots)
        return recounted == (stated.knots, stated.counts, stated.total, stated.scatter)
    return isinstance(found, Tally) and stated == tuple(found.masses[column].tolist())


def _confirm_ranks(proof: RankProof, summaries: Sequence[Pairs]) -> None:
    (pairs,) = summaries
    require(pairs.n == proof.n, f"the data give n = {pairs.n}, not {proof.n}")
    require(
        dict(zip(pairs.names, pairs.totals.tolist(), strict=True))
        == dict(zip(proof.names, proof.totals, strict=True)),
        "the data have other candidates or losses than the certificate records",
    )
    columns = {name: column for column, name in enumerate(pairs.names)}
    wins, losses = pairs.signs()
    for win in proof.wins:
        better, worse = proof.names[win.better], proof.names[win.worse]
        i, j = columns[better], columns[worse]
        require(
            _agrees(win.paired, pairs.differences(j), i)
            if isinstance(win.paired, Counted)
            else not pairs.against and win.paired == (wins[i, j], losses[i, j]),
            f"the data compare {better!r} with {worse!r} otherwise than the certificate records",
        )


def confirm_threshold(proof: ThresholdProof, summaries: Sequence[Cuts]) -> None:
    (cuts,) = summaries
    require(cuts.rows == proof.rows, f"the data have {cuts.rows} rows, not {proof.rows}")
    stated = [*proof.curve, *([proof.chosen] if proof.chosen else [])]
    require(
        stated == cuts.at([cut.threshold for cut in stated], proof.quantity.rate),
        "the data give other counts at a threshold than the certificate records",
    )


_RECOUNTS: dict[type[Direct], Recount] = {
    SelectionProof: Recount(_selection_query, confirm_selection),
    RankProof: Recount(lambda _: Pairs.of_block, _confirm_ranks),
    ThresholdProof: Recount(lambda _: cuts_of_block, confirm_threshold),
}
