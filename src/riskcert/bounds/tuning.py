"""Parameters chosen from guesses made before the data. A poor guess loosens a bound, no more."""

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked
from riskcert.bounds.inverse import kl_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import EPS, Reals, plain, quiet


@quiet
def catoni_parameter(risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Reals:
    """The c that minimises `catoni` if the guesses `risk` and `kl` come true.

    It is ln[p(1 − r)/(r(1 − p))], where p is the largest risk with kl(r‖p) ≤ (kl + ln(1/δ))/n.
    At r = 0 that is infinite, and a single error would then void the bound. So the guess is kept a
    tenth of an error away from 0 and 1, and c within [1e-9, 30].
    """
    risk, kl, n, delta = checked(risk=risk, kl=kl, n=n, delta=delta)
    r = np.clip(risk, 0.1 / n, 1 - np.maximum(0.1 / n, EPS))
    p = kl_upper(r, priced_budget(kl, n, delta))
    return plain(np.clip(np.log1p((p - r) / (r * (1 - p))), 1e-9, 30.0))
