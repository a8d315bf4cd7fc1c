"""What only the data can show of slices and tasks: that none was left out unsaid."""

from collections.abc import Mapping, Sequence

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.base import Direct, Proof
from riskcert.certificate.proofs.worst import ProtocolProof, WorstSliceProof
from riskcert.certificate.quantities import Judged, Macro, Measured, OnSlice, Quantity
from riskcert.evidence.grouping import Groups
from riskcert.evidence.table import LossTable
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
    for proof in certificate.proofs:
        for leaves, are_one_claim in _due_to_cover(proof):
            for quantity in (leaf.quantity for leaf in leaves if leaf.quantity in found):
                macro = quantity.layer(Macro)
                require(
                    macro is None or {*found[quantity].tasks} <= {*macro.tasks},
                    "the data have a task that its macro average leaves out",
                )
            if are_one_claim and leaves[0].quantity in found:
                listed = {each.value for leaf in leaves if (each := leaf.quantity.layer(OnSlice))}
                require(
                    {*found[leaves[0].quantity].slices} <= listed,
                    "the data have a slice that it leaves out",
                )


def _due_to_cover(proof: Proof) -> list[tuple[Sequence[Direct], bool]]:
    if not isinstance(proof, ProtocolProof):
        return [(proof.leaves(), isinstance(proof, WorstSliceProof))]
    return [
        ([part.evidence for part in parts], True)
        for requirement, parts in proof.asked()
        if requirement.others == "refuse"
    ]
