"""What only the data can show of slices and tasks: that none was left out unsaid."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.base import Direct, Proof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import Judged, Macro, Measured, OnSlice, Quantity
from riskcert.evidence.grouping import Groups
from riskcert.evidence.table import LossTable
from riskcert.text import folded, unmatched
from riskcert.verifier.replay import require


def check_labels(proof: Direct, table: LossTable) -> None:
    quantity, options = proof.quantity, table.options
    on_slice, measured = quantity.layer(OnSlice), quantity.layer(Measured)
    require(
        all(each.column in options.labels for each in (on_slice, quantity.layer(Macro)) if each)
        and (measured is None or measured.results in options.measures)
        and ((judged := quantity.layer(Judged)) is None or judged.judge in options.measures),
        "its reading of the data lacks a column that its claims are about",
    )
    require(
        options.by is None or (on_slice is not None and on_slice.column == options.by),
        "it counts an example once for each slice, in a claim that is not about one slice",
    )


def check_coverage(certificate: Certificate, found: Mapping[Quantity, Groups]) -> None:
    """Leaving out the slice or the task that did worst would pass for a smaller question."""
    for leaves in _due_to_cover(certificate.proofs):
        left_out: dict[Quantity, set[str]] = {}
        for quantity in (leaf.quantity for leaf in leaves if leaf.quantity in found):
            macro, groups = quantity.layer(Macro), found[quantity]
            require(
                macro is None or not unmatched(groups.tasks, macro.tasks),
                "the data have a task that its macro average leaves out",
            )
            if isinstance(quantity, OnSlice):
                question = replace(quantity, value="")
                left_out.setdefault(question, {*map(folded, groups.slices)})
                left_out[question].discard(folded(quantity.value))
        require(not any(left_out.values()), "the data have a slice that it leaves out")


def _due_to_cover(proofs: Sequence[Proof]) -> Iterator[Sequence[Direct]]:
    """Each worst-of must cover the slices by itself. Proofs of single slices do so together."""
    yield [proof for proof in proofs if isinstance(proof, Direct)]
    for proof in proofs:
        if isinstance(proof, ProtocolProof):
            for requirement, parts in proof.asked():
                if requirement.others == "refuse":
                    yield [part.evidence for part in parts]
        elif not isinstance(proof, Direct):
            yield proof.leaves()
