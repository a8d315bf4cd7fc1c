"""Order, monotonicity, edges and refusals."""

import inspect
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from riskcert import bounds
from riskcert.bounds.disintegrated import single_draw_kl
from riskcert.bounds.tuning import catoni_parameter
from riskcert.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

USUAL = {"risk": 0.1, "kl": 2.0, "n": 100, "delta": 0.05}
EVIDENCE = st.fixed_dictionaries(
    {
        "risk": st.floats(0, 0.9),
        "kl": st.floats(0, 50),
        "n": st.integers(1, 10**7),
        "delta": st.floats(1e-12, 0.9),
    }
)
RELAXATIONS = [bounds.mcallester, bounds.quadratic, partial(bounds.thiemann, lam=0.5)]
UPPER = [
    *RELAXATIONS,
    bounds.pac_bayes_kl,
    bounds.hoeffding_grid,
    partial(bounds.hoeffding, lam=0.5),
    partial(bounds.catoni, c=0.5),
]


@given(EVIDENCE)
def test_worse_evidence_never_lowers_a_bound(evidence):
    for bound in UPPER:
        for change in [{"risk": evidence["risk"] + 0.01}, {"kl": evidence["kl"] + 1}]:
            assert bound(**evidence | change) >= bound(**evidence) - 1e-14
        assert bound(**evidence | {"n": 4 * evidence["n"]}) <= bound(**evidence) + 1e-14


@given(EVIDENCE)
def test_order_of_the_bounds(evidence):
    sharp = bounds.pac_bayes_kl(**evidence) - 1e-12
    for looser in [*RELAXATIONS, partial(bounds.pac_bayes_kl, moment="2sqrt(n)")]:
        assert sharp <= looser(**evidence)
    assert bounds.catoni(**evidence, c=0.5) <= bounds.hoeffding(**evidence, lam=0.5)
    errors, sample = (
        int(evidence["risk"] * evidence["n"]),
        {key: evidence[key] for key in ("n", "delta")},
    )
    chernoff = bounds.chernoff_kl(risk=errors / evidence["n"], **sample)
    assert bounds.clopper_pearson(errors=errors, **sample) - 1e-12 <= chernoff <= sharp + 1e-11


@pytest.mark.parametrize("bound", UPPER)
def test_arrays_broadcast_and_infinite_divergence_is_vacuous(bound):
    table = bound(risk=[[0.1], [0.2]], kl=[2, np.inf], n=[100, 5000], delta=0.05)
    assert table[0, 0] == pytest.approx(bound(**USUAL), rel=1e-13)
    assert table[:, 1].tolist() == [1, 1]


@pytest.mark.parametrize("bound", UPPER)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("delta", 5),
        ("delta", 0),
        ("kl", -1),
        ("kl", np.nan),
        ("risk", 1.5),
        ("risk", "0.1"),
        ("n", 2.5),
        ("n", 0),
    ],
)
def test_bad_arguments_are_refused_by_name_and_value(bound, name, value):
    with pytest.raises(InputError, match=f"^{name} must .*{value!r}"):
        bound(**USUAL | {name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(bounds.clopper_pearson, errors=[1, 7], n=5, delta=0.1), "errors is 7"),
        (partial(bounds.clopper_pearson, errors=[1, 1.5], n=5, delta=0.1), r"errors\[1\] is 1.5"),
        (partial(bounds.kl_inverse_upper, [0, 1], [1, 2, 3]), "broadcast"),
        (partial(bounds.hoeffding_grid, **USUAL, lams=[1, 2], weights=[1, 1]), "at most 1"),
        (partial(bounds.kl_categorical, posterior=[0.5, 0.4], prior=[0.5, 0.5]), "sum to 1"),
        (partial(bounds.coin_betting, losses=[0, 1], kl=0, n=9, delta=0.1), "number of rows"),
        (partial(bounds.pac_bayes_kl, **USUAL, moment="sqrt"), "moment"),
    ],
)
def test_inconsistent_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_edges():
    assert bounds.clopper_pearson_lower(errors=0, n=5, delta=0.1) == 0
    assert bounds.kl_inverse_upper([1, 0.3, 0.3], [0.1, 0, np.inf]).tolist() == [1, 0.3, 1]
    assert bounds.kl_inverse_lower([0, 0.3, 0.3], [0.1, 0, np.inf]).tolist() == [0, 0.3, 0]
    assert bounds.occam(errors=[0, 3], n=10, delta=0.1, prior=0).tolist() == [1, 1]
    assert bounds.kl_categorical(posterior=[0.5, 0.5], prior=[1, 0]) == np.inf
    assert bounds.betting(log_losses=[0.1], kl=np.inf, n=9, delta=0.1, bets=[0.5]) == 1
    assert single_draw_kl(0.2, -50, 100, 0.05) == 0.2


def test_a_batch_gives_what_single_calls_give():
    errors, many = [7, 0, 300, 7, 150, 299], np.linspace(0, 1, 20_001)
    alone = [bounds.clopper_pearson(errors=k, n=300, delta=0.01) for k in errors]
    assert bounds.clopper_pearson(errors=errors, n=300, delta=0.01).tolist() == alone
    assert bounds.kl_inverse_upper(many, 0.1)[9000] == bounds.kl_inverse_upper(many[9000], 0.1)


def test_gibbs_posterior_attains_the_least_bound_and_survives_a_large_sample():
    risks, prior = np.array([0.1, 0.12, 0.3, 0.0]), np.array([0.2, 0.5, 0.3, 0.0])
    posterior = bounds.gibbs_posterior(risks=risks, n=100, lam=0.5, prior=prior)
    kl = bounds.kl_categorical(posterior=posterior, prior=prior)
    assert posterior @ risks + kl / 50 == pytest.approx(-np.log(prior @ np.exp(-50 * risks)) / 50)
    assert bounds.gibbs_posterior(risks=risks, n=10**9, lam=1, prior=prior).tolist() == [1, 0, 0, 0]


def test_catoni_parameter_is_the_best_and_stays_finite():
    best = catoni_parameter(**USUAL)
    assert bounds.catoni(**USUAL, c=best * np.array([0.99, 1, 1.01])).argmin() == 1
    edges = catoni_parameter([0, 1, 0.5], [0, 0, np.inf], 100, 0.05)
    assert np.all(np.isfinite(edges) & (edges > 0))


@pytest.mark.parametrize("seed", range(4))
def test_coin_betting_finds_the_least_dual_value(seed):
    rng = np.random.default_rng(seed)
    losses = rng.beta([0.2, 2, 30], [1, 5, 30], size=(150, 3))
    posterior = rng.dirichlet([1, 1, 1])
    b = (1 + np.log(bounds.xi(150) / 0.05)) / 150

    def dual(nu):
        return posterior @ nu - np.exp(posterior @ np.log(nu - losses).mean(axis=0) - b)

    least = minimize(dual, [1.5] * 3, bounds=[(1 + 1e-12, None)] * 3, tol=1e-14).fun
    upper = bounds.coin_betting(losses=losses, posterior=posterior, kl=1, n=150, delta=0.05)
    assert upper == pytest.approx(least, abs=1e-8)


@pytest.mark.parametrize("name", bounds.__all__)
def test_each_public_function_documents_its_arguments_result_and_source(name):
    function = getattr(bounds, name)
    arguments = [f"    {argument}: " for argument in inspect.signature(function).parameters]
    wanted = [*arguments, "Returns:", ">>> ", "References:"]
    assert [part for part in wanted if part not in inspect.getdoc(function)] == []
