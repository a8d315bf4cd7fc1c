"""The prior's rows, given in another form than the bound's or given more than once."""

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset

from riskcert import InputError
from riskcert.evidence.rows.copies import copied_rows
from riskcert.torch import Posterior, certify, certify_holdout, fit, fit_recursive
from tests.torch.test_rows import Jittered
from tests.torch.zoo import halves, mlp


class JitteredSubset(Subset):
    def __getitem__(self, index):
        return Jittered(self.dataset)[self.indices[index]]

    def __getitems__(self, indices):
        return [self[index] for index in indices]


class JitteredStream:
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return (Jittered(self.rows)[index] for index in range(len(self.rows)))


def oversampled(x, y):
    index = torch.arange(len(y)).repeat_interleave(torch.randint(2, 30, (len(y),)))
    return x[index], y[index]


SEEN, FORM, CLEAN = "also in prior_data", "in the same form", "Give the clean rows"
FORMS = {
    "float64": (lambda x, y: (x.double().numpy() * (1 + 1e-12), y.numpy()), SEEN),
    "int32 labels": (lambda x, y: (x, y.int()), SEEN),
    "float labels in a column": (lambda x, y: (x, y.float()[:, None]), SEEN),
    "other labels": (lambda x, y: (x, 1 - y), SEEN),
    "dictionaries": (lambda x, y: [{"a": a, "label": b} for a, b in zip(x, y, strict=True)], SEEN),
    "no labels": (lambda x, y: (x[:180], x[180:]), SEEN),
    "listed twice": (lambda x, y: ConcatDataset([TensorDataset(x, y)] * 2), SEEN),
    "oversampled": (oversampled, SEEN),
    "batches": (lambda x, y: list(DataLoader(TensorDataset(x, y), 40)), FORM),
    "one batch": (lambda x, y: [(x, y)], FORM),
    "no labels, second part": (lambda x, y: (torch.randn_like(x), x), FORM),
    "16 bits": (lambda x, y: (x.bfloat16(), y), FORM),
    "integers": (lambda x, y: ((255 * x).long(), y), FORM),
    "augmented": (lambda x, y: Jittered(TensorDataset(x, y)), CLEAN),
    "augmented by a Subset": (lambda x, y: JitteredSubset(TensorDataset(x, y), range(360)), CLEAN),
    "augmented stream": (lambda x, y: JitteredStream(TensorDataset(x, y)), CLEAN),
}


@pytest.mark.parametrize(("form", "message"), FORMS.values(), ids=FORMS)
def test_the_priors_rows_in_another_form_are_refused_also_from_a_file(tmp_path, form, message):
    x, y = halves(360).tensors
    seen, rows = form(x.clone(), y.clone()), (x[:300], y[:300])
    with pytest.raises(InputError, match=message):
        certify_holdout(mlp(), rows, prior_data=seen)
    Posterior(mlp(), prior_data=seen).save(tmp_path / "saved")
    with pytest.raises(InputError, match=message):
        certify(Posterior.load(tmp_path / "saved", mlp()), rows)


def test_copies_are_merged_by_a_split_and_refused_without_one():
    rows = tuple(torch.cat([each, each]) for each in halves(150).tensors)
    with pytest.warns(UserWarning, match="each distinct row is used once"):
        assert fit(mlp(), rows, prior_data="none", prior_epochs=1, draws=1)[1].n == 45
    with pytest.raises(InputError, match="each original record once"):
        certify_holdout(mlp(), rows, prior_data="none")


@pytest.mark.parametrize("options", [{"prior_epochs": 1}, {"stages": 2}])
def test_rows_sorted_by_label_are_split_by_their_hash(options):
    x, y = halves(60).tensors
    rows, call = (x, y.sort().values), fit_recursive if "stages" in options else fit
    with pytest.warns(UserWarning, match="sorted by label"):
        call(mlp(), rows, prior_data="none", epochs=1, draws=1, **options)


def test_a_list_of_data_sets_is_refused():
    with pytest.raises(InputError, match="Join them with ConcatDataset"):
        Posterior(mlp(), prior_data=[halves(), halves()])


def test_other_rows_in_another_type_are_accepted():
    x, y = halves().tensors
    certificate = certify_holdout(mlp(), halves(50), prior_data=(x.double(), y.int()))
    assert "0 of the bound's 50 rows have the input" in str(certificate.assumptions)


def test_augmented_rows_are_accepted_where_their_positions_can_be_matched():
    rows = halves(300)
    seen = Subset(Jittered(rows), range(100))
    certificate = certify_holdout(mlp(), Subset(rows, range(100, 300)), prior_data=seen)
    assert "matched by position" in str(certificate.assumptions)


def test_the_number_of_equal_rows_is_in_the_certificate():
    seen = halves()
    with pytest.warns(UserWarning, match="independent rows can be equal"):
        certificate = certify_holdout(mlp(), [*halves(98), seen[0], seen[1]], prior_data=seen)
    assert "2 of the bound's 100 rows have the input" in str(certificate.assumptions)


@pytest.mark.parametrize("repeats", [(1, 2), (2, 3), (1, 4), (2, 30)])
@pytest.mark.parametrize(
    ("copied", "fresh", "prior"), [(300, 0, 360), (60, 240, 360), (2000, 0, 20_000)]
)
def test_copies_are_found_however_often_the_prior_lists_them(repeats, copied, fresh, prior):
    counts = np.random.default_rng(0).integers(*repeats, prior)
    bound = np.concatenate([np.arange(copied), prior + np.arange(fresh)])
    assert copied_rows(bound, np.arange(prior).repeat(counts))


@pytest.mark.parametrize("values", [2, 30, 1000, 30_000])
@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize("repeats", [(1, 2), (2, 3), (1, 6)])
def test_independent_discrete_rows_are_not_taken_for_copies(values, skew, repeats):
    random = np.random.default_rng(0)
    chances = 1 / np.arange(1, values + 1) ** skew
    refused = 0
    for n, m in [(20, 2000), (300, 300), (2000, 20), (1000, 3000)] * 15:
        bound, seen = np.split(random.choice(values, n + m, p=chances / chances.sum()), [n])
        refused += copied_rows(bound, seen.repeat(random.integers(*repeats, m)))
    assert refused == 0
