import pickle

import pytest

import riskcert
from riskcert.errors import InputError, with_flags


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Declare it with --range LO HI.", "Declare it with loss_range=(LO, HI)."),
        ("Give --range 0 100, or --lambda 0.5", "Give loss_range=(0, 100), or lam=0.5"),
        ("Say --files parts; or --no-header", 'Say files="parts"; or header=False'),
        ("Give --max-risk or --min-score, not both", "Give max_risk= or min_score=, not both"),
        ("Give --ignore 'a --b' and --task '*'", "Give ignore='a --b' and task='*'"),
        ("The model's column '--value' isn't --id", "The model's column '--value' isn't id="),
        ("No file is at runs/--old/a--b.csv", "No file is at runs/--old/a--b.csv"),
        ("--scores all the way", 'direction="scores" all the way'),
    ],
)
def test_python_callers_are_told_keywords(flags, keywords):
    error = pickle.loads(pickle.dumps(InputError(flags)))
    assert (str(error), with_flags(error)) == (keywords, flags)


def test_one_fault_is_worded_for_each_caller(run, tmp_path):
    (tmp_path / "t.csv").write_text("id,a\n1,0\n2,7\n")
    assert "--range LO HI" in run("certify", "t.csv", "--losses").stderr
    with pytest.raises(InputError, match=r"loss_range=\(LO, HI\)") as refusal:
        riskcert.certify("t.csv")
    assert "--" not in str(refusal.value)
