import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import riskcert
from riskcert import report
from tests.report.specimens import errors, named, specimen


def drawn(certificate, kind):
    return report.plot(certificate, kind, ax=Figure().subplots())


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found


def ends(ax):
    return np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches])


def test_the_parts_lead_from_the_sample_to_the_bound_in_the_users_units():
    certificate = specimen("ratings")
    sample, first, second, certified = ends(drawn(certificate, "parts"))
    assert sample == pytest.approx([1, 5 - certificate.empirical_risk])
    assert certified == pytest.approx([1, 5 - certificate.upper])
    assert [first[0], second[0], second[1]] == pytest.approx([sample[1], first[1], certified[1]])


def test_candidates_are_drawn_at_both_of_their_bounds():
    claims = specimen("scores").claims[:11]
    ax = drawn(specimen("scores"), "candidates")
    expected = [1 - claim.upper for claim in claims] + [1 - claim.lower for claim in claims]
    assert line(ax, "certified").get_xdata() == pytest.approx(expected)
    best = np.sort(1 - errors().mean(axis=0))[::-1][: len(claims)]
    assert line(ax, "on the sample").get_xdata() == pytest.approx(best)


def test_weights_are_sorted_and_the_rest_are_pooled():
    certificate = riskcert.certify(
        errors(100, 4), prior=[0.1, 0.2, 0.3, 0.4], posterior={"0": 0.25, "2": 0.75}
    )
    ax = drawn(certificate, "weights")
    assert ends(ax)[:, 1] == pytest.approx([0.3, 0.1, 0.6, 0.75, 0.25, 0])
    assert [text.get_text() for text in ax.texts[:2]] == ["2", "30% → 75%"]


def test_thousands_of_members_fit_in_a_few_rows():
    bars = ends(drawn(specimen("huge mixture"), "weights"))
    assert len(bars) < 24
    assert bars[:, 1].sum() == pytest.approx(2)


@pytest.mark.parametrize("kind", ["n", "lambda"])
def test_a_projection_is_dashed_and_marked_on_the_plot_itself(kind):
    ax = drawn(specimen("grid"), kind)
    (curve,) = (each for each in ax.lines if len(each.get_xdata()) > 20)
    assert curve.get_linestyle() == "--"
    assert curve.get_label().endswith("not guaranteed")
    assert curve.get_label() in [text.get_text() for text in ax.get_legend().texts]
    assert line(ax, "certified").get_ydata()[0] == specimen("grid").upper


def test_a_name_is_never_a_formula_whatever_the_users_settings():
    names = [r"$\frac{1}{$", "a_b^c%"]
    with matplotlib.rc_context({"text.usetex": True}):
        ax = drawn(named(names), "candidates")
    assert [text.get_text() for text in ax.texts[::2]] == names
    assert not any(text.get_usetex() or text.get_parse_math() for text in ax.texts)


def test_without_axes_it_draws_on_a_new_pyplot_figure():
    matplotlib.use("agg")
    figure = report.plot(named([r"$\frac{1}{$", "b"]), "candidates").figure
    assert pyplot.gcf() is figure
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("name", "kind", "remedy"),
    [
        ("tails", "weights", "Choose from parts, n, lambda."),
        ("infinite kl", "n", "Choose from parts, candidates."),
        ("best", "pie", "Choose from parts"),
        ("no rows", "parts", "nothing to plot"),
    ],
)
def test_a_missing_plot_names_those_that_there_are(name, kind, remedy):
    with pytest.raises(riskcert.InputError, match=remedy):
        report.plot(specimen(name), kind)


def test_the_page_is_the_same_whatever_the_time_or_the_users_settings():
    first = report.render(specimen("calculation"))
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}):
        assert report.render(specimen("calculation")) == first
        assert matplotlib.rcParams["font.size"] == 30
