"""What a column's name says about its role."""

import functools
import re
from collections.abc import Sequence
from enum import Enum
from fnmatch import fnmatchcase

from riskcert.errors import InputError
from riskcert.messages import listed

_EXAMPLES = "example|sample|instance|question|item|input|test_case|case|doc|document|problem|query"
_CALLS = "trace|span|request|response|completion|generation|prediction|output|result|log"
_EXPENSES = "latency|cost|tokens|token_count|time|duration|runtime|elapsed"
_CLUSTERS = "cluster|group|passage|article|conversation|session|repo|repository|patient|user"
_MEASURES = "accuracy|precision|recall|f1|bleu|rouge.?|faithfulness|relevanc[ey]"
_UNITS = "s|ms|sec|seconds|usd"


class Role(Enum):
    """Each value is a pattern for the whole of a plain name. The first that fits wins."""

    INDEX = (
        r"unnamed_0(_\d+)?|index|idx|level_0|index_level_0|row(_(no|nr|num|number))?|#|no|nr"
        rf"|({_CALLS})_(id|uuid)"
    )
    EXAMPLE_ID = rf"({_EXAMPLES})_?(id|idx|index|key|no|nr|num|number)|qid"
    PLAIN_ID = r"id|uid|uuid|guid|key|row_?id|example|sample|instance|item"
    RUN = (
        r"(run|repeat|repetition|rep|replicate|trial|attempt|epoch|seed|rollout|iteration)"
        r"(_(id|idx|index|no|nr|num|number))?"
    )
    CANDIDATE = r"(candidate|modell?|system|method|checkpoint|variant|agent|llm)(_(id|name))?"
    SETTING = (
        r"(prompt|config|configuration|template|provider|version|algorithm|experiment)(_(id|name))?"
        r"|run_name|variable"
    )
    OTHER_ID = r".+_(id|uuid)|id_.+"
    VALUE = (
        r"(is_)?(correct|error|wrong)|scores?|loss(es)?|value|result|acc|accuracy|pass(ed)?"
        r"|success|resolved|solved|reward|exact_match|outcome|grade"
    )
    LABEL = (
        r"((true|gold|actual|expected|correct|reference)_)?(label|answer)s?|label_(name|text)|gold"
        r"|targets?|y|y_(true|test)|(true|actual)_class|(ground_)?truth|actual|expected|reference"
    )
    PREDICTION = (
        r"(y_|model_)?(pred|prediction|predicted|output|response|completion|generation)s?(_label)?"
    )
    MEASUREMENT = (
        r"((total|input|output|prompt|completion|response|inference|num|n)_)?"
        rf"({_EXPENSES}|length|confidence|weight|timestamp|date)(_({_UNITS}))?"
        r"|(created|started|completed|updated)_at|null_dask_index"
    )
    REMARK = r"notes?|comments?|remarks?|reason|reasoning|explanation|rationale|error_message"
    CONTENT = r"(question|input|text|sentence|context)s?|query|description|frage"
    GROUP = (
        r"category|subject|topic|domain|difficulty|language|lang|split|group|class|dataset"
        r"|benchmark|source|subset|fold|cluster|temperature|metric|filter"
    )
    SUMMARY = (
        r"((grand|sub|row|column|overall)_?)?(totals?|sum|mean|average|avg|overall|median|std"
        r"|std_?dev|stdev|sd|min|max|summe|gesamt(summe|ergebnis)?|mittelwert|durchschnitt|moyenne)"
        r"(_(score|accuracy|loss))?"
    )
    UNKNOWN = r".*"


_ANY_ROLE = re.compile("|".join(f"(?P<{role.name}>{role.value})" for role in Role))


@functools.lru_cache(maxsize=1 << 14)
def plain(name: str) -> str:
    """example_id, for "Example ID", "exampleId" and "example-id"."""
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd]x?$)", "_", name)
    return re.sub(r"([^\w#]|_)+", "_", spaced.casefold()).strip("_")


def role_of(name: str) -> Role:
    found = _ANY_ROLE.fullmatch(plain(name))
    return Role[found.lastgroup] if found and found.lastgroup else Role.UNKNOWN


def may_be_expense(name: str) -> bool:
    """As small_latency and cost_large are, but a candidate called low_cost is not."""
    pattern = rf".+_({_EXPENSES})(_({_UNITS}))?|({_EXPENSES})_[a-z].*"
    return re.fullmatch(pattern, plain(name)) is not None


def may_be_cluster(name: str) -> bool:
    return re.fullmatch(rf"({_CLUSTERS})(_(id|name))?", plain(name)) is not None


def measure_in(name: str) -> str | None:
    """The measure that a name such as macro_f1 or relevance/v1/score ends in."""
    if re.search(r"/(v\d+/score|value)$", name):
        return name
    found = re.search(rf"(?:^|_)({_MEASURES})$", plain(name))
    return found[1] if found else None


def matching(header: Sequence[str], wanted: str) -> list[int]:
    """The columns of that exact name, or else fitting its *, spelled much like it, or nested."""
    exact = [at for at, name in enumerate(header) if name == wanted]
    if "*" in wanted:
        return exact or [at for at, name in enumerate(header) if fnmatchcase(name, wanted)]
    alike = exact or [at for at, name in enumerate(header) if plain(name) == plain(wanted)]
    return alike or [at for at, name in enumerate(header) if name.endswith(f".{wanted}")]


def no_such_column(sheet: str, header: Sequence[str], wanted: str, flag: str) -> InputError:
    return InputError(
        f"{sheet} has no single column {wanted!r} for {flag}. Choose from {listed(header, 20)}."
    )
