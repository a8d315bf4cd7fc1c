"""A race in words and in a plot: who was dropped when, and the calls that this saved."""

from typing import TYPE_CHECKING

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.race import RaceProof
from riskcert.report.explanations import name_list
from riskcert.report.sections import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from riskcert.report.canvas import Plot

_CANDIDATES_DRAWN = 12


def of_race(certificate: Certificate) -> Section | None:
    if not isinstance(proof := certificate.proofs[0], RaceProof):
        return None
    units, count = f"{proof.about().mean.unit}s", proof.finish.candidate_count
    saving = f"The race scored {proof.share_scored():.1%} of the full table"
    if proof.rows < proof.available:
        saving += f", and stopped after {proof.rows:,} of {proof.available:,} {units}"
    findings = [f"{saving}."]
    if proof.exits:
        findings.append(
            f"It dropped {len(proof.dropped()):,} of {count:,} candidates. Nothing is claimed of "
            "those, nor that the winner is the best."
        )
    return Section(
        key="race",
        heading="The race",
        findings=findings,
        caption="Who was dropped, the last first",
        header=("dropped", f"after so many {units}"),
        rows=[(name_list(each.names, most=3), f"{each.rows:,}") for each in reversed(proof.exits)],
        limits=["A dropped candidate may be the better one, or meet a limit that the rest miss."]
        * bool(proof.exits),
    )


def race_plot(certificate: Certificate) -> "Plot | None":
    from riskcert.report import canvas

    if not isinstance(proof := certificate.proofs[0], RaceProof):
        return None
    finished = [(str(claim.predictor.name), proof.rows) for claim in certificate.claims]
    everyone = [*finished, *reversed(proof.dropped().items())]
    drawn = everyone[:_CANDIDATES_DRAWN]
    if rest := [rows for _, rows in everyone[len(drawn) :]]:
        drawn.append((f"{len(rest):,} more, on average", round(sum(rest) / len(rest))))

    def draw(ax: "Axes") -> None:
        for label, colour, is_finished in (
            ("finished", canvas.CERTIFIED, True),
            ("dropped", canvas.MEASURED, False),
        ):
            bars = {at: n for at, (_, n) in enumerate(drawn) if (n == proof.rows) == is_finished}
            if bars:
                ax.barh(list(bars), list(bars.values()), 0.3, color=colour, label=label)
        labels = [(name, f"{rows:,}") for name, rows in drawn]
        canvas.label_rows(ax, labels, f"{proof.about().mean.unit}s scored")
        ax.set_xlim(0, proof.available)
        canvas.legend(ax)

    description = "How many examples each candidate was scored on"
    return canvas.Plot(draw, canvas.rows_height(len(drawn)), description)
