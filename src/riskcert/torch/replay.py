"""Running a fixed network on its rows again, for `verify(certificate, data=, model=)`."""

from typing import Any

from torch import nn

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import Mean
from riskcert.chance import shuffled_positions
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.predictions import summarise_outputs
from riskcert.evidence.rerun import Finding, Rerun
from riskcert.evidence.rows.splitting import order_units
from riskcert.evidence.summary import Summariser, Summary
from riskcert.torch.arguments import fixed_losses
from riskcert.torch.data.groups import groups_of
from riskcert.torch.data.identity import RowIds, identify
from riskcert.torch.losses import Loss, chosen, quantity_of
from riskcert.torch.metrics import Scored, is_of_classes, scored
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.inputs import rows_for
from riskcert.torch.model.network import Network, weights_sha256
from riskcert.torch.sampling.bound_rows import BoundRows


def rerun(certificate: Certificate, data: Any, model: Any) -> Rerun:
    """`model` is the network or, for another loss than the error rate, (network, loss).

    With groups, their ids come last in `data`: (rows, groups) or (X, y, groups).
    """
    leaves = [leaf for proof in certificate.proofs for leaf in proof.leaves()]
    if certificate.predictor.kind == "randomised":
        raise InputError(
            "This certificate is about a network with random weights, whose draws cannot be "
            "counted again. Leave out model and data."
        )
    module, loss = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
    if not isinstance(module, nn.Module):
        raise InputError(f"model is a {type(module).__name__}. Give the certified nn.Module.")
    network, loss = Network(module), chosen(loss)
    sample = _bound_rows(certificate, network, data)
    of_metrics = "deal" in certificate.seeds
    if not (of_metrics and is_of_classes(leaves[0].quantity)):
        _require_loss(leaves[0].quantity.mean, loss, grouped=sample.groups is not None)
    named = model_hash(network)
    if (certificate.model_hash or "").startswith("weights-v1:"):
        named = f"weights-v1:{weights_sha256(network.module)}"
    findings: list[Finding]
    if of_metrics:
        quantities = [leaf.quantity for leaf in leaves]
        found = scored(network, sample, loss, quantities, certificate.seeds["deal"])
        findings = [_of_metric(leaf, found) for leaf in leaves]
    else:
        # Any other proof is about a network that was not handed back.
        findings = [_recounted(leaves[0], network, sample, loss), *[None] * (len(leaves) - 1)]
    return Rerun(sample.data_hash, named, (), tuple(findings))


def _require_loss(stated: Mean, loss: Loss, *, grouped: bool) -> None:
    own = quantity_of(loss)
    if own.loss != stated.loss:
        raise InputError(
            f"The certificate is about the loss {stated.loss!r}. Give the Loss that "
            "it was issued with, as model=(network, loss)."
        )
    if own.scale != stated.scale or not (grouped or own.unit == stated.unit):
        raise VerificationError("the loss has another range or unit than the certificate states")


def _bound_rows(certificate: Certificate, network: Network, data: Any) -> BoundRows:
    """`fit` certifies on the last rows of its seeded order."""
    recorded, groups = {each.code: each.values for each in certificate.premises}, None
    if "groups-whole" in recorded:
        if not (isinstance(data, tuple) and len(data) > 1):
            raise InputError("The certificate counts groups. Give data=(rows, groups).")
        data, groups = data[0] if len(data) == 2 else data[:-1], data[-1]
    rows, seed = rows_for(network, data), certificate.seeds.get("split")
    groups = groups_of(rows, groups, RowIds(), None)
    count = int(recorded.get("network-split", {}).get("others", certificate.n))
    if seed is not None and rows.count() > count:
        if certificate.format_version == 1:
            order = shuffled_positions(rows.count(), seed)
        else:
            ids = identify(rows, True, compared=False)
            order = order_units(ids.row_keys(), ids.labels, seed, groups).rows
        rows, groups = (
            rows.select(order[-count:]),
            None if groups is None else groups[order[-count:]],
        )
    return BoundRows.unseen(network, rows, RowIds(), None, True, groups=groups)


def _of_metric(leaf: Direct, found: Scored) -> Finding:
    if not isinstance(leaf, SelectionProof):
        raise VerificationError("a metric does not have a hold-out proof")
    names = [candidate.name for candidate in leaf.candidates[:1]]
    losses = found.losses_for(leaf.quantity)
    return summarise_outputs(leaf.quantity, names, found.cases, [found.outputs], losses)


def _recounted(leaf: Direct, network: Network, sample: BoundRows, loss: Loss) -> Finding:
    def summary(summarise: Summariser) -> Summary:
        return sample.total(lambda _, batch: summarise(fixed_losses(network, batch, loss)))

    if isinstance(leaf, SelectionProof):
        names = [candidate.name for candidate in leaf.candidates[:1]]
        return summary(Summariser(names, whole_counts=leaf.bound in WHOLE_COUNTS))
    losses = summary(Summariser(["draw"])).losses
    return {"n": losses.n, "risk": float(losses.totals()[0]) / losses.n}
