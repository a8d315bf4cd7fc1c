"""What a column's name says about its role."""

import re
from collections.abc import Sequence
from enum import Enum
from fnmatch import fnmatchcase

from riskcert.errors import InputError
from riskcert.readers.wording import listed

_EXAMPLES = "example|sample|instance|question|item|input|test_case|case|doc|document|problem|query"


class Role(Enum):
    """Each value is a pattern for the whole of a plain name. The first that fits wins."""

    INDEX = r"unnamed_0|index|idx|level_0|index_level_0|row(_(no|nr|num|number))?|#|no|nr"
    EXAMPLE_ID = rf"({_EXAMPLES})_?(id|idx|index|key|no|nr|num|number)|qid"
    PLAIN_ID = r"id|uid|uuid|guid|key|row_?id|example|sample|instance|item"
    RUN = (
        r"(run|repeat|repetition|rep|replicate|trial|attempt|epoch|seed|rollout|iteration)"
        r"(_(id|idx|index|no|nr|num|number))?"
    )
    CANDIDATE = r"(candidate|model|system|method|checkpoint|variant|agent|llm)(_(id|name))?"
    SETTING = r"(prompt|config|configuration|template|provider|version|algorithm)(_(id|name))?"
    OTHER_ID = r".+_(id|uuid)|id_.+"
    VALUE = (
        r"(is_)?(correct|error|wrong)|scores?|loss(es)?|value|result|acc|accuracy|pass(ed)?"
        r"|success|resolved|solved|reward|exact_match|outcome|grade"
    )
    LABEL = r"(true_|gold_)?label|gold|target|y|y_true|truth|ground_truth|expected|reference|answer"
    PREDICTION = r"(y_|model_)?(pred|prediction|predicted|output|response|completion)(_label)?"
    MEASUREMENT = (
        r"((total|input|output|prompt|completion|num|n)_)?"
        r"(latency|cost|tokens|time|duration|runtime|length|confidence|weight|timestamp|date)"
        r"(_(s|ms|sec|seconds|usd))?|(created|started|completed|updated)_at|null_dask_index"
    )
    REMARK = r"notes?|comments?|remarks?|reason|reasoning|explanation|rationale|error_message"
    CONTENT = r"question|input|text|sentence|query|context|description"
    GROUP = (
        r"category|subject|topic|domain|difficulty|language|lang|split|group|class|dataset"
        r"|benchmark|source|subset|fold|cluster|temperature|metric|filter"
    )
    SUMMARY = r"(grand_|sub_?)?totals?|sum|mean|average|avg|overall|median|std|min|max"
    UNKNOWN = r".*"


_ANY_ROLE = re.compile("|".join(f"(?P<{role.name}>{role.value})" for role in Role))


def plain(name: str) -> str:
    """example_id, for "Example ID", "exampleId" and "example-id"."""
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd]x?$)", "_", name)
    return re.sub(r"([^\w#]|_)+", "_", spaced.casefold()).strip("_")


def role_of(name: str) -> Role:
    found = _ANY_ROLE.fullmatch(plain(name))
    return Role[found.lastgroup] if found and found.lastgroup else Role.UNKNOWN


def matching(header: Sequence[str], wanted: str) -> list[int]:
    """The columns of that exact name, or else spelled much like it, or else fitting its *."""
    exact = [at for at, name in enumerate(header) if name == wanted]
    if "*" in wanted:
        return exact or [at for at, name in enumerate(header) if fnmatchcase(name, wanted)]
    return exact or [at for at, name in enumerate(header) if plain(name) == plain(wanted)]


def no_such_column(sheet: str, header: Sequence[str], wanted: str, flag: str) -> InputError:
    return InputError(
        f"{sheet} has no single column {wanted!r} for {flag}. Choose from {listed(header, 20)}."
    )
