import numpy as np
import pytest

from riskcert.certificate.proofs.posterior import DrawnProof
from riskcert.rules.projection import against_lambda, against_n
from tests.posteriors.specimens import certified, distances, drawn


@pytest.mark.parametrize("bound", DrawnProof.bounds)
def test_the_curves_of_a_report_pass_through_the_certified_bound(bound):
    for certificate in certified(distances, bound=bound), drawn(bound=bound)[1]:
        curve = against_n(certificate)
        assert np.interp(400, curve.at, curve.upper) == pytest.approx(certificate.upper)
        assert (np.diff(curve.upper) < 0).all()
        if paid := against_lambda(certificate).paid:
            assert paid.upper.min() == pytest.approx(certificate.upper)
