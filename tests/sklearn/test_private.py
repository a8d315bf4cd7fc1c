"""The private names of scikit-learn that riskcert reads still mean what they did."""

import ast

import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from riskcert import InputError
from riskcert.sklearn import CertifiedClassifier, certify_forest, private
from tests.conftest import ROOT
from tests.sklearn.worlds import fresh_rows

X, y = fresh_rows(80)


@pytest.mark.parametrize("kind", [RandomForestClassifier, BaggingClassifier])
def test_the_private_names_agree_with_the_public_ones(kind):
    forest = kind(n_estimators=3, max_samples=30).fit(X, y)
    assert private.records_its_bags(forest)
    assert (private.fitted_size(forest), private.was_weighted(forest)) == (80, False)
    for bag, drawn in zip(private.bags_of(forest, 80), forest.estimators_samples_, strict=True):
        assert (bag == np.bincount(drawn, minlength=80)).all()
    assert isinstance(forest.estimators_[0].tree_, private.TreeNodes)
    assert private.BEFORE_1_9 or private.was_weighted(forest.fit(X, y, sample_weight=y + 1))


def test_no_other_module_reads_a_private_name_that_is_not_riskcerts_own():
    paths = set((ROOT / "src/riskcert/sklearn").rglob("*.py")) - {
        ROOT / "src/riskcert/sklearn/private.py"
    }
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    read = {node.attr for node in attributes}
    read |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    read |= {p for n in nodes if isinstance(n, ast.ImportFrom) for p in n.module.split(".")}
    names = {name for name in read - own if isinstance(name, str) and name.isidentifier()}
    assert {name for name in names if name[0] == "_" and name[1:2].isalpha()} == set()


def test_a_forest_from_another_version_is_told_the_cause_and_can_still_be_frozen():
    forest = RandomForestClassifier(3).fit(X, y)
    del forest._n_samples
    with pytest.raises(InputError, match="another version of scikit-learn"):
        certify_forest(forest, X, y)
    model = CertifiedClassifier(FrozenEstimator(forest))
    assert model.fit(*fresh_rows(80, seed=1), prior_data=(X, y)).certificate_.n == 80
