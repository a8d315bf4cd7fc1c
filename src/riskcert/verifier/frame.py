"""Checks what stands around the claims: the top level, the names and the assumptions."""

import re
from fractions import Fraction

from msgspec.structs import replace

from riskcert.certificate.document import MIRRORED, Certificate, leaves_of
from riskcert.certificate.ledger import assumptions_of
from riskcert.certificate.premises import RECORDED, Premise
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.gibbs import GibbsProof
from riskcert.certificate.proofs.posterior import DrawnProof, PosteriorProof
from riskcert.certificate.proofs.selection import LearntPrior, SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.quantities import Judged, Macro, Measured, OnSlice, Unpaired, Weighing
from riskcert.migrations.certificates import habits_of
from riskcert.verifier.replay import require

_HASH = re.compile(r"[a-z-]+-v\d+:[0-9a-f]+")
_OF_TABLES = ("candidates", "supplied", "own")
_TABLE_LOSSES = ("0-1", "bounded", "unbounded")
_MODEL_LOSSES = ("0-1", "bounded", "error rate", "cost", "disagreement")
_CLIPPED_OR_NOT = ("absolute error", "squared error")


def check_top_level(certificate: Certificate) -> None:
    for name in MIRRORED:
        top, first = getattr(certificate, name), getattr(certificate.claims[0], name)
        require(top == first, f"{name} is {top!r} at the top, but {first!r} in the first claim")
    require(
        {claim.proof for claim in certificate.claims} == set(range(len(certificate.proofs))),
        "a claim has no proof, or a proof no claim",
    )
    for text in (certificate.data_hash, certificate.model_hash):
        require(text is None or bool(_HASH.fullmatch(text)), f"{text!r} is no hash")
    if certificate.reading is not None:
        require(
            certificate.model_hash is None
            and all(
                leaf.family.code
                == ("supplied" if isinstance(leaf, ThresholdProof) else "candidates")
                for leaf in leaves_of(certificate)
            ),
            "it was issued for a table, but speaks of a model",
        )
        weighing = Weighing.of(certificate.reading)
        require(
            all(leaf.quantity.mean.weighing == weighing for leaf in leaves_of(certificate)),
            "its rows were read with other weights than its claims speak of",
        )


def check_deals(certificate: Certificate) -> None:
    """A deal or split has the seed on record. A seed that could have been picked is declared."""
    leaves, is_old = leaves_of(certificate), habits_of(certificate).constant_seeds
    is_declared = any(each.code in ("fresh-seed", "own-seed") for each in certificate.premises)
    for leaf in leaves:
        macro = leaf.quantity.layer(Macro)
        require(not macro or len({*macro.tasks}) == len(macro.tasks), "it lists a task twice")
        layers = (macro, leaf.quantity.layer(Judged), leaf.quantity.layer(Unpaired))
        deals: list[Macro | Judged | Unpaired] = [each for each in layers if each]
        require(is_old or all(each.keyed for each in deals), "it was dealt by a constant seed")
        seeds = [each.seed for each in deals]
        if isinstance(leaf, SelectionProof) and isinstance(leaf.prior, LearntPrior):
            require(
                is_old or is_declared or leaf.family.code != "candidates" or not leaf.prior.seed,
                "it does not say where the seed of its split came from",
            )
            seeds.append(leaf.prior.seed)
        require(
            {*seeds} <= {*certificate.seeds.values()},
            "its rows were dealt or split by another seed than it records",
        )
        of_rows = seeds and leaf.family.code == "candidates" and not (is_old or is_declared)
        require(
            not of_rows or Premise("ids-uninformative") in certificate.premises,
            "its rows key its deal or split, and it leaves out what that assumes of their ids",
        )


def check_names(certificate: Certificate) -> list[str]:
    """The names in its claims that the issuer was free to choose. Any other is from a list."""
    chosen = [name for leaf in leaves_of(certificate) for name in _chosen_names(leaf)]
    listed = ", ".join(dict.fromkeys(chosen))
    return [f"the names that the issuer gave: {listed}"] * bool(chosen)


def _chosen_names(leaf: Direct) -> list[str]:
    mean, family = leaf.quantity.mean, leaf.family
    if family.code in _OF_TABLES:
        require(
            mean.loss in _TABLE_LOSSES
            and (mean.loss == "unbounded") == (mean.scale is None)
            and mean.unit in ("example", "cluster"),
            f"such results have no loss called {mean.loss!r} on units called {mean.unit!r}",
        )
        return []
    known = [*_MODEL_LOSSES, *_CLIPPED_OR_NOT]
    if scale := mean.scale:
        clipped = f"clipped to [{scale.low:g}, {scale.high:g}]"
        known += (f"{name} {clipped}" for name in ("loss", *_CLIPPED_OR_NOT))
    is_own = mean.loss not in known
    require(not is_own or "network" in family.code, f"no estimator has the loss {mean.loss!r}")
    return [
        *[f"the loss {mean.loss!r}"] * is_own,
        *[f"the unit {mean.unit!r}"] * (mean.unit != "example"),
        *(f"the model {name!r}" for name in family.values.values() if isinstance(name, str)),
    ]


def check_assumptions(certificate: Certificate) -> None:
    habits = habits_of(certificate)
    for recorded in certificate.premises:
        require(recorded.code in RECORDED, f"only a proof can imply the premise {recorded.code!r}")
    derived, listed = (
        [replace(each, text=habits.reworded(each.text)) for each in assumptions]
        for assumptions in (
            assumptions_of(certificate.proofs, certificate.premises, certificate.attempts),
            certificate.assumptions,
        )
    )
    for needed in derived:
        require(
            needed in listed,
            f"its proof needs an assumption that it does not declare: {needed.text.rstrip('.')}",
        )
    for stated in listed:
        require(stated in derived, f"nothing in it supports the assumption {stated.text!r}")
    require(len(derived) == len(listed), "it lists an assumption twice")
    for recorded in certificate.premises:
        require(
            _fits(recorded, certificate),
            f"its proof contradicts the assumption {recorded.worded().text!r}",
        )
    if any(isinstance(leaf, GibbsProof | DrawnProof) for leaf in leaves_of(certificate)):
        require(
            certificate.attempts > 1 or Premise("only-attempt") in certificate.premises,
            "it pays for one attempt, and does not declare that there was no other",
        )
    if not habits.fewer_records:
        _check_runs(certificate)


def _check_runs(certificate: Certificate) -> None:
    reduced = Premise("repeats-worst") in certificate.premises
    for quantity in (leaf.quantity for leaf in leaves_of(certificate)):
        measured = quantity.layer(Measured)
        require(
            quantity.mean.worst_run
            == (reduced and not (measured and measured.results.reduces_runs)),
            "its quantity and its assumptions disagree on whether the worst run counts",
        )


def _fits(recorded: Premise, certificate: Certificate) -> bool:
    """A recorded premise that repeats something in the proofs or the ledger must agree with it."""
    leaves = leaves_of(certificate)
    means, values = [leaf.quantity.mean for leaf in leaves], recorded.values
    match recorded.code:
        case "attempts-kept":
            return values["attempts"] == certificate.attempts
        case "loss-range" | "loss-clipped":
            ranges = [(mean.scale.low, mean.scale.high) for mean in means if mean.scale]
            return (values["low"], values["high"]) in ranges
        case "fresh-seed":
            return values["seed"] in certificate.seeds.values()
        case "zero-one":
            return any(mean.loss == "0-1" for mean in means)
        case "c-first" | "c-apart":
            used = (leaf.c for leaf in leaves if isinstance(leaf, PosteriorProof))
            return all(f"{c or 0:g}" == f"{values['c']:g}" for c in used)
        case "sigmas-first":
            weights = [leaf.prior_weight for leaf in leaves if isinstance(leaf, PosteriorProof)]
            return Fraction(min(weights, default=0)) * int(values["count"]) <= 1
    return True


def check_proofs_agree(certificate: Certificate) -> None:
    """Slices ask one question of the same candidates, and targets hold at one threshold."""
    proofs = certificate.proofs
    values = [each.value for proof in proofs if isinstance(each := proof.about(), OnSlice)]
    require(len({*values}) == len(values), "it lists a slice twice")
    require(
        len({_question(proof) for proof in proofs}) == 1,
        "its proofs differ in their question, their candidates or their threshold",
    )


def _question(proof: object) -> object:
    """What a certificate's proofs must have in common, if they are of this kind."""
    if isinstance(proof, ThresholdProof):
        return proof.rows, proof.chosen and proof.chosen.threshold
    if isinstance(proof, SelectionProof) and isinstance(proof.quantity, OnSlice):
        predictors = tuple(each.predictor for each in proof.outlines())
        masses = frozenset((each.name, each.prior) for each in proof.candidates)
        return replace(proof.quantity, value=""), predictors, masses, proof.candidate_count
    return None
