"""Running a fixed network on its rows again, for `verify(certificate, data=, model=)`."""

from typing import Any

from torch import nn

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.rerun import Finding, Rerun
from riskcert.evidence.rows.splitting import order_units
from riskcert.evidence.summary import Summariser, Summary
from riskcert.splits import shuffled_positions
from riskcert.torch.arguments import _fixed_losses
from riskcert.torch.data.identity import RowIds, identify
from riskcert.torch.losses import Loss, chosen, quantity_of
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.inputs import rows_for
from riskcert.torch.model.network import Network, weights_sha256
from riskcert.torch.sampling.bound_rows import BoundRows


def rerun(certificate: Certificate, data: Any, model: Any) -> Rerun:
    """`model` is the network or, for another loss than the error rate, (network, loss)."""
    first, *others = (leaf for proof in certificate.proofs for leaf in proof.leaves())
    if certificate.predictor.kind == "randomised":
        raise InputError(
            "This certificate is about a network with random weights, whose draws cannot be "
            "counted again. Leave out model and data."
        )
    module, loss = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
    if not isinstance(module, nn.Module):
        raise InputError(f"model is a {type(module).__name__}. Give the certified nn.Module.")
    if quantity_of(chosen(loss)).loss != first.quantity.mean.loss:
        raise InputError(
            f"The certificate is about the loss {first.quantity.mean.loss!r}. Give the Loss that "
            "it was issued with, as model=(network, loss)."
        )
    if quantity_of(chosen(loss)) != first.quantity:
        raise VerificationError("the loss has another range or unit than the certificate states")
    network = Network(module)
    sample = BoundRows.unseen(
        network, _bound_part(certificate, network, data), RowIds(), None, True
    )
    named = model_hash(network)
    if (certificate.model_hash or "").startswith("weights-v1:"):
        named = f"weights-v1:{weights_sha256(network.module)}"
    # Any other proof is about a network that was not handed back.
    findings = _recounted(first, network, sample, chosen(loss)), *[None] * len(others)
    return Rerun(f"tensor-rows-v1:{sample.ids.sha256()}", named, (), findings)


def _bound_part(certificate: Certificate, network: Network, data: Any) -> Any:
    """`fit` certifies on the last rows of its seeded order."""
    rows, seed = rows_for(network, data), certificate.seeds.get("split")
    if seed is None or rows.count() <= certificate.n:
        return rows
    if certificate.format_version == 1:
        return rows.select(shuffled_positions(rows.count(), seed)[-certificate.n :])
    ids = identify(rows, True, compared=False)
    return rows.select(order_units(ids.row_keys(), ids.labels, seed).rows[-certificate.n :])


def _recounted(leaf: Direct, network: Network, sample: BoundRows, loss: Loss) -> Finding:
    def summary(summarise: Summariser) -> Summary:
        return sample.total(lambda _, batch: summarise(_fixed_losses(network, batch, loss)))

    if isinstance(leaf, SelectionProof):
        names = [candidate.name for candidate in leaf.candidates[:1]]
        return summary(Summariser(names, whole_counts=leaf.bound in WHOLE_COUNTS))
    losses = summary(Summariser(["draw"])).losses
    return {"n": losses.n, "risk": float(losses.totals()[0]) / losses.n}
