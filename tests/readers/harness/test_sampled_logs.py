"""Weights, ratios and arms in logs give what the same rows give in a table."""

import numpy as np
import pytest

import riskcert
from riskcert import InputError
from tests.readers.harness.logs import inspect_log

RNG = np.random.default_rng(4)
WEIGHTS = RNG.choice([1, 6], 80)
PASSES = (RNG.random(80) < np.where(WEIGHTS > 1, 0.4, 0.9)) * 1
RATIOS = {"bold": np.tile([0.2, 1.8], 40), "shy": np.tile([0.9, 1.1], 40)}


def saved(cli, fields, passes=PASSES, **spec):
    log = inspect_log([[each] for each in passes.tolist()], **spec)
    for sample in log["samples"]:
        sample["metadata"] = {name: cells[sample["id"]].item() for name, cells in fields.items()}
    return cli.write(f"{log['eval']['model']}.json", log)


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"weight": WEIGHTS}, {"weight": "weight", "max_weight": 8}),
        ({"user": np.arange(80) // 3}, {"cluster": "user", "pooled": 5}),
        ({"bold": RATIOS["bold"]}, {"importance": "bold"}),
        (RATIOS, {"importance": ["bold", "shy"]}),
    ],
)
def test_a_field_weighs_as_a_column_does(cli, fields, options):
    path = saved(cli, fields)
    logged = riskcert.certify(scores=path, two_sided=True, **options)
    table = riskcert.certify(scores=fields | {"correct": PASSES}, two_sided=True, **options)
    assert [(it.lower, it.upper) for it in logged.claims] == [
        (it.lower, it.upper) for it in table.claims
    ]
    riskcert.verify(logged, data=path)


def test_a_field_of_weights_is_not_passed_over(cli):
    path = saved(cli, {"sample_weight": WEIGHTS})
    with pytest.raises(InputError, match="'sample_weight' looks like weights"):
        riskcert.certify(scores=path)
    plain = riskcert.certify(scores=path, assume="random-sample")
    assert plain.observed == pytest.approx(PASSES.mean())
    assert riskcert.certify(scores=saved(cli, {"weight": np.ones(80)})).upper == plain.upper


def test_arms_may_each_number_their_own_examples(cli):
    arms = [saved(cli, {}), saved(cli, {}, PASSES * 0, model="new", about="other")]
    certificate = riskcert.compare(scores=arms, baseline="m", unpaired=True)
    assert certificate.observed == pytest.approx(-PASSES.mean())
    riskcert.verify(certificate, data=arms)
    with pytest.raises(InputError, match="arm"):
        riskcert.compare(scores=[arms[0], saved(cli, {}, model="new")], baseline="m", unpaired=True)
