"""The kinds of model that a proof can be about, what each is called and what each assumes.

As with premises, the words are saved and derived again, so an entry is permanent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from riskcert.certificate.premises import Premise, Values, filled
from riskcert.certificate.records import Predictor, Record
from riskcert.errors import VerificationError


@dataclass(frozen=True)
class FamilyWords:
    """What one member is called, and what a fresh draw for each input is called, where offered."""

    one: str | None = None
    randomised: str | None = None
    needs: tuple[str, ...] = ()
    kind: Literal["fixed", "randomised", "vote"] = "fixed"


_FITTED = ("rows-unseen",)
_NETWORK = ("network-first", "network-unchanged", "network-rowwise")

FAMILIES = {
    "candidates": FamilyWords(
        "the candidate {name}", "a mixture of {count:d} candidates (one drawn for each input)"
    ),
    "supplied": FamilyWords("the model", "a model drawn from the posterior for each input"),
    "estimator": FamilyWords("the fitted {model}", needs=(*_FITTED, "row-by-row")),
    "forest": FamilyWords(
        "the hard vote of the forest's {trees:d} trees", needs=(*_FITTED, "bags"), kind="vote"
    ),
    "uniform-vote": FamilyWords(
        "the uniform hard vote of {voters:d} voters", needs=_FITTED, kind="vote"
    ),
    "learnt-vote": FamilyWords(
        "the hard vote of {voters:d} voters with learnt weights", needs=_FITTED, kind="vote"
    ),
    "linear": FamilyWords(
        "the linear classifier with one fixed draw of weights",
        "the linear classifier with weights drawn afresh for each input",
        _FITTED,
    ),
    "network": FamilyWords("the network as it was given", needs=_NETWORK),
    "random-network": FamilyWords(
        "the network with one fixed draw of its weights",
        "the network with weights drawn afresh for each input",
        _NETWORK,
    ),
    "linear-centre": FamilyWords(
        "the linear classifier fitted on the rows set aside", needs=_FITTED
    ),
    "carried": FamilyWords("{model}", needs=("inputs-unseen",)),
    "prior-network": FamilyWords("the network trained on the prior's rows", needs=_NETWORK),
    "random-prior-network": FamilyWords(
        "the prior's network with weights drawn afresh for each input",
        needs=_NETWORK,
        kind="randomised",
    ),
    "own": FamilyWords(
        randomised="a member of the user's family, drawn from the posterior for each input",
        needs=("own-family",),
    ),
    "hypotheses": FamilyWords(
        "the one hypothesis that was drawn",
        "a hypothesis drawn from the posterior for each input",
        ("own-losses",),
    ),
    "gibbs": FamilyWords(
        "the one hypothesis that was drawn", "a particle drawn by weight for each input"
    ),
}


class Family(Record, frozen=True, omit_defaults=True):
    """The models that a proof is about. `values` fill the gaps in the words of `code`."""

    code: str
    values: Values = msgspec.field(default_factory=dict)

    def predictor(self, *, randomised: bool, names: Sequence[str] = ()) -> Predictor:
        """`names` are those of the candidates that it uses, where the proof lists any."""
        words = FAMILIES[self.code]
        template = words.randomised if randomised else words.one
        if template is None:
            raise VerificationError(f"its proof is about a predictor that no {self.code} has")
        name = names[0] if len(names) == 1 else None
        description = filled(template, {**self.values, "name": name, "count": len(names)})
        return Predictor("randomised" if randomised else words.kind, description, name)

    def premises(self) -> tuple[Premise, ...]:
        return tuple(map(Premise, FAMILIES[self.code].needs))


CANDIDATES = Family("candidates")
SUPPLIED = Family("supplied")
