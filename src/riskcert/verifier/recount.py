"""Runs a certificate's queries on the table again, and holds its evidence against the answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from riskcert.certificate.document import Certificate
from riskcert.certificate.premises import Premise
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.proofs.selection import Counted, LearntPrior, Masses, SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.quantities import Judged, Measured, Quantity
from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError
from riskcert.evidence.cuts import Cuts, cuts_of_block
from riskcert.evidence.grouping import Groups, ask_grouped
from riskcert.evidence.histogram import Histogram
from riskcert.evidence.pairs import Pairs
from riskcert.evidence.queries import AnyQuery, Query
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.evidence.tally import Tally, blunt_sharpness
from riskcert.readers.opening import open_table
from riskcert.verifier import slices
from riskcert.verifier.replay import require


class Recount(NamedTuple):
    """A rule's queries, and the check of its proof against their summaries."""

    queries: Callable[[Any], Sequence[AnyQuery]]
    confirm: Callable[[Any, Sequence[Any]], None]


def recount(certificate: Certificate, data: Any) -> LossTable:
    """The table, once it is known to be the one that the certificate is about."""
    leaves = [leaf for proof in certificate.proofs for leaf in proof.leaves()]
    if certificate.reading is None or any(type(leaf) not in _RECOUNTS for leaf in leaves):
        raise InputError(
            "This certificate was not issued for a table, so there is no table to check it "
            "against. Verify it without the data or, in Python, give its model as well."
        )
    table = _table(data, certificate.reading)
    if certificate.format_version == 1:
        table = replace(table, names=tuple(table.former_names.get(n, n) for n in table.names))
    for leaf in leaves:
        _check_shape(leaf, table)
        slices.check_labels(leaf, table)
    asked = [_RECOUNTS[type(leaf)].queries(leaf) for leaf in leaves]
    answers, groups = ask_grouped(table, [query for queries in asked for query in queries])
    slices.check_coverage(certificate, groups)
    summaries = iter(answers.summaries)
    for leaf, queries in zip(leaves, asked, strict=True):
        _RECOUNTS[type(leaf)].confirm(leaf, list(islice(summaries, len(queries))))
        require(
            leaf.quantity.mean.loss != "0-1" or answers.zero_one,
            "the loss is called 0-1, but the data have values in between",
        )
    require(
        answers.data_hash == certificate.data_hash,
        "the data's hash is not the one that the certificate records",
    )
    # Version 1 was issued by readers that checked other things.
    if certificate.format_version > 1:
        found = (*answers.premises(table), *_judge_premises(leaves, groups))
        confirmed = {each.worded() for each in found}
        for stated in (each.worded() for each in certificate.premises):
            require(
                stated.status == "declared" or stated in confirmed,
                f"the data do not bear out the check {stated.text!r}",
            )
    return table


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


def _table(data: Any, reading: ReadOptions) -> LossTable:
    """A table that is open already may lack the labels and measures that the questions need."""
    if not isinstance(data, LossTable):
        return open_table(data, reading)
    needs = {name: getattr(reading, name) for name in ("labels", "measures", "by")}
    options = msgspec.structs.replace(data.options, **needs)
    return data if options == data.options or not data.reopen else data.reopen(options)


def _check_shape(proof: Direct, table: LossTable) -> None:
    mean, baseline = proof.quantity.mean, proof.quantity.baseline
    measured = proof.quantity.layer(Measured)
    found = measured.results.scale(table.scale) if measured else table.scale
    scale = mean.scale
    if isinstance(proof, ThresholdProof):  # a rate has its own range, and a label no direction
        scale = Scale(
            table.scale.low, table.scale.high, table.scale.scores or proof.quantity.of_labels
        )
    require(
        (scale, mean.unit) == (found, table.unit),
        "the data have another range, direction or unit than the certificate states",
    )
    if baseline is not None:
        require(baseline in table.names, f"the data have no baseline {baseline!r}")
        require(len(table.names) > 1, "the data hold the baseline alone")


def _selection_queries(proof: SelectionProof) -> list[Query]:
    whole_counts = proof.bound in WHOLE_COUNTS
    if isinstance(proof.prior, LearntPrior):
        return [
            Query(
                proof.quantity, proof.prior.share, proof.prior.seed, whole_counts, proof.two_sided
            )
        ]
    return [Query(proof.quantity, whole_counts=whole_counts, two_sided=proof.two_sided)]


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
        rules = summary.set_aside.sharpness(), blunt_sharpness(proof.prior.n)  # version 1's
        require(
            any(math.isclose(proof.prior.sharpness, each) for each in rules),
            "the rows set aside give the prior another sharpness",
        )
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
    SelectionProof: Recount(_selection_queries, confirm_selection),
    RankProof: Recount(lambda _: [Pairs.of_block], _confirm_ranks),
    ThresholdProof: Recount(lambda _: [cuts_of_block], confirm_threshold),
}
