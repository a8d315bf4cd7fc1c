"""Options, each declared once. A declaration gives the keyword, the flag and the protocol's key.

Those for reading are the fields of `ReadOptions`, and those that say which mean is asked for are
the fields of `Scope`. The rest are here.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

COMMON = "Most used"
GATE = "Gates"
MEAN = "Which mean"
METHOD = "The bound and its prior"
READING = "Reading results"
COLUMNS = "Naming columns (found by name unless given)"
FILES = "Settling how a file was saved"
LOGS = "Choosing from harness logs"
OUTPUT = "Output"
GROUPS = (COMMON, GATE, MEAN, METHOD, READING, COLUMNS, FILES, LOGS, OUTPUT)


def about(text: str, group: str, metavar: str | None = None) -> Meta:
    """An option's help, where `--help` lists it, and what stands for its value there."""
    return Meta(description=text, extra={"group": group, "metavar": metavar})


_Whole = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]
Name = Annotated[str, Meta(min_length=1)]

Delta = Annotated[
    Annotated[float, Meta(gt=0, lt=1)],
    about("The chance, over the sample, that any claim is wrong.", COMMON, "D"),
]
Baseline = Annotated[
    Name | None,
    about("The candidate to beat, chosen before the results are seen.", COMMON, "NAME"),
]
MinScore = Annotated[
    Number | None,
    about("A gate: the certified score, or its difference, must be at least this.", COMMON, "X"),
]
MaxRisk = Annotated[
    Number | None,
    about("A gate: the certified risk, or its difference, must be at most this.", COMMON, "X"),
]
BlockOn = Annotated[
    Literal["unproven", "regression"] | None,
    about("Block unless the limit is met (the default), or only if it is surely missed.", GATE),
]
Tried = Annotated[
    _Whole | None,
    about("How many candidates were tried in all, if some are not here.", METHOD, "K"),
]
Attempts = Annotated[
    _Whole,
    about("So many certificates are planned together on these rows. Each gets δ/K.", METHOD, "K"),
]
OwnSeed = Annotated[
    Annotated[int, Meta(ge=0, le=2**63 - 1)] | None,
    about("Your own seed for a split or a deal. Fix it in advance, or leave it out.", METHOD, "N"),
]


class Settings(Struct, frozen=True, kw_only=True):
    """What is asked of a table. Each value is checked where it is used."""

    delta: Delta = 0.05
    baseline: Baseline = None
    min_score: MinScore = None
    max_risk: MaxRisk = None
    require: Annotated[
        str | Sequence[str],
        about(
            "Who must meet the limit: some candidates by name, the best, or all.",
            GATE,
            "NAME|best|all",
        ),
    ] = ()
    block_on: BlockOn = None
    predictor: Annotated[
        Literal["best", "mixture"] | None,
        about("Certify the best candidate (the default) or the best mixture of them.", METHOD),
    ] = None
    posterior: Annotated[
        Any, about("Certify the mixture with these weights, which may follow the data.", METHOD)
    ] = None
    bound: Annotated[
        str | None,
        about("The bound, chosen in advance. Default: gaffke; for a mixture, betting.", METHOD),
    ] = None
    lam: Annotated[
        float | None,
        about("λ, or Catoni's C, fixed in advance. Without it, a grid is paid for.", METHOD, "X"),
    ] = None
    prior: Annotated[
        Any, about("The candidates' weights, fixed before the data. Default: equal.", METHOD)
    ] = None
    learn_prior: Annotated[
        float | None,
        about("Learn the prior on this share of the rows; certify on the rest.", METHOD, "SHARE"),
    ] = None
    seed: OwnSeed = None
    tried: Tried = None
    two_sided: Annotated[bool, about("Give an interval.", METHOD)] = False
    attempts: Attempts = 1
    note: Annotated[
        Mapping[str, object] | None,
        about("Your own words to record, such as a commit.", OUTPUT, "KEY=VALUE"),
    ] = None
    scheduler: Annotated[
        str | None, about("The address of a Dask cluster to read on.", READING, "ADDRESS")
    ] = None
