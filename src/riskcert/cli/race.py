"""riskcert race"""

from typing import Any

import riskcert
from riskcert.api import keywords
from riskcert.cli.flags import AsJson, Output, Sources, opened, with_flags_for
from riskcert.cli.output import Explain, deliver


@with_flags_for(*keywords.RACE, *keywords.READ)
def race(
    sources: Sources,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    **options: Any,
) -> None:
    """Replay a finished table or log as a race, to show how many calls that would have saved.

    The rows are shuffled anew each time, and only what the race asks for is looked up.
    """
    table, asked = opened(sources, options)
    deliver(riskcert.replay_race(table, **asked), as_json=as_json, output=output, explain=explain)
