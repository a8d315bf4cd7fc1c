"""The prior's rows, given in another form than the bound's or given more than once."""

import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset

from riskcert import InputError
from riskcert.torch import Posterior, certify, certify_holdout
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
    "float64": (lambda x, y: (x.cpu().double().numpy() * (1 + 1e-12), y.cpu().numpy()), SEEN),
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
