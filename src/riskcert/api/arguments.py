"""Moving to `riskcert.options`."""

from typing import Literal

Missing = Literal["refuse", "worst"]
