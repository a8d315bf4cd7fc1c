"""Help that lists the bounds. Their table is loaded only when that help is asked for."""

from typing import Any

from typer.core import TyperCommand


class ListsBounds(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from riskcert.certificate.proofs.calculation import CalculationProof
        from riskcert.rules.methods.table import BOUNDS

        offered = CalculationProof.bounds if self.name == "bound" else BOUNDS
        with formatter.section("Bounds"):
            formatter.write_dl([(name, BOUNDS[name].summary) for name in offered])
