"""Files of predictions: never is a label, a confidence or a feature certified."""

import pytest
from scipy.stats import beta

import riskcert
from riskcert.errors import InputError

PETS = ["cat", "dog", "fish"]


def lines(header, row, count=60):
    """The prediction `p` is right in 45 rows of 60, and `q` in 30."""
    cells = (
        {
            "i": i,
            "y": (y := int(i % 7 > 0)),
            "p": y ^ (i % 4 == 0),
            "q": y ^ (i % 2),
            "k": i % 3,
            "pk": (i + (i % 4 == 0)) % 3,
            "pet": PETS[i % 3],
            "ppet": PETS[(i + (i % 4 == 0)) % 3],
            "qpet": PETS[(i + i % 2) % 3],
            "right": int(i % 4 > 0),
            "sure": 0.9 + i / 1000,
            "flag": int(i % 9 > 0),
        }
        for i in range(count)
    )
    return [*filter(None, [header]), *(row.format(**each) for each in cells)]


def bound(candidates=1):
    return pytest.approx(beta.ppf(1 - 0.05 / candidates, 16, 45))


@pytest.mark.parametrize("direction", ["scores", "losses"])
@pytest.mark.parametrize(
    ("header", "row", "candidates"),
    [
        ("y_true,y_pred,y_prob", "{y},{p},{sure}", 1),
        ("y_test,y_hat,score", "{y},{p},{sure}", 1),
        ("id,label,pred_a,pred_b", "{i},{y},{p},{q}", 2),
        ("target,prediction,proba_0,proba_1", "{y},{p},{sure},{sure}", 1),
        ("TrueLabel,PredictedLabel,p0,p1", "{k},{pk},{sure},{sure}", 1),
        ("Actual Churn,Predicted Churn,Churn Probability", "{y},{p},{sure}", 1),
        ("age,survived,survived_pred", "2{k}.5,{y},{p}", 1),
        ("text,species,predicted_species", "Row {i},{pet},{ppet}", 1),
        ("id,gold,bert,forest", "{i},{pet},{ppet},{qpet}", 2),
        ("id,label,knn,tree", "{i},{k},{pk},0", 2),
        ("question,answer,output,extracted_answer", "Why {i}?,{k},I say {pk},{pk}", 1),
        ("f1,Class,Predicted", "{sure},{y},{p}", 1),
        ("id,human_label,llm_label", "{i},{y},{p}", 1),
        ("label,label_text,pred", "{k},{pet},{pk}", 1),
    ],
)
def test_a_plain_label_and_prediction_are_read(cli, header, row, candidates, direction):
    file = cli.write("t.csv", lines(header, row))
    certificate = riskcert.certify(riskcert.read(file, direction=direction, strict=True))
    assert (certificate.n, certificate.upper) == (60, bound(candidates))
    assert "label-match" in {each.code for each in certificate.premises}
    riskcert.verify(certificate, data=file)


def test_keeping_a_label_that_was_found_does_not_make_it_a_candidate(cli):
    file = cli.write("t.csv", [*lines("label,pred", "1,0", 9), "None,None"])
    assert "--keep label" in cli.refusal(file, "--scores")
    assert cli.certify(file, "--scores", "--keep", "label")["empirical_risk"] == pytest.approx(0.9)


def test_a_long_file_of_predictions(cli):
    rows = lines("id,model,label,prediction,confidence", "{i},a,{pet},{ppet},{sure}")
    file = cli.write("t.csv", rows + lines("", "{i},b,{pet},{qpet},{sure}"))
    assert riskcert.certify(scores=file).upper == bound(2)


def test_a_column_that_may_be_a_feature_or_a_rival_is_paid_for(cli):
    file = cli.write("t.csv", lines("smoker,label,prediction", "{y},{y},{p}"))
    assert riskcert.certify(scores=file).upper == bound(2)
    assert riskcert.certify(scores=file, ignore="smoker", strict=True).upper == bound()
    cli.write("t.csv", lines("old,label,prediction", "{q},{y},{p}"))
    assert riskcert.compare(scores=file, baseline="old", strict=True).predictor.name == "prediction"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("label,predicted,confidence,correct,p_positive", "{y},{p},{sure},{right},{sure}"),
        ("label,predicted,correct,smoker", "{y},{p},{right},{flag}"),
        ("gold,pred,em", "{pet},{ppet},{right}"),
        ("label,pred,a_correct", "{y},{p},{right}"),
        ("expected,output,score", "{pet},It is a {ppet},{right}"),
    ],
)
def test_a_file_with_results_of_its_own_keeps_them(cli, header, row):
    certificate = riskcert.certify(scores=cli.write("t.csv", lines(header, row)), strict=True)
    assert certificate.upper == bound()
    assert "label-match" not in {each.code for each in certificate.premises}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("y_true,score", "{y},{sure}"),
        ("y_true,y_prob", "{y},{sure}"),
        ("y_true,y_pred", "{y},{sure}"),
        ("text,label,score", "Row {i},{pet},{sure}"),
        ("label,cat,dog", "{pet},{sure},{sure}"),
        ("id,label,model_a,model_b", "{i},{y},{p},{q}"),
        ("id,pred_a,pred_b", "{i},{p},{q}"),
        ("id,sick,prediction", "{i},{y},{p}"),
        ("id,model,prediction,score", "{i},m,{ppet},{sure}"),
        ("id,gold,copy,bert", "{i},{pet},{pet},{ppet}"),
        ("label,prediction", "{pet},{pk}"),
        ("id,gold,copy", "{i},{pet},{pet}"),
        ("id,churn,probability", "{i},{y},{sure}"),
        ("id,success,pred", "{i},{y},{p}"),
        ("label,top1,top1_score", "{pet},{ppet},{sure}"),
    ],
)
def test_what_is_not_plain_is_refused(cli, header, row):
    with pytest.raises(InputError, match=r"label=|ignore="):
        riskcert.certify(scores=cli.write("t.csv", lines(header, row)))


@pytest.mark.parametrize("flags", [[], ["--label", "y_true"]])
@pytest.mark.parametrize("first", [0, 1100])
def test_an_unparseable_prediction_is_a_wrong_answer(cli, flags, first):
    rows = lines("y_true,y_pred,confidence", "{y},{y},0.9", 1200)
    rows[1 + first : 61 + first] = ["1,Unparseable,0.1"] * 60
    cli.write("t.csv", rows)
    assert cli.certify("t.csv", "--scores", *flags)["empirical_risk"] == pytest.approx(0.05)
    command = "threshold", "t.csv", "--confidence", "confidence", *flags
    assert "threshold 0.9 " in cli.run(*command, "--scores", "--max-risk", 0.02).stdout
    assert cli.run(*command, "--min-precision", 0.5).exit_code == 2
