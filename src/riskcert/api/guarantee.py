from typing import Literal

from riskcert.api.selection import certify as certify

PredictorChoice = Literal["best", "mixture"]
