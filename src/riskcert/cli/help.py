"""Help that lists the flags in groups, the most used first."""

from typing import Any

from typer.core import TyperCommand


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        from riskcert.options import COMMON, GROUPS, OUTPUT

        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Arguments", *GROUPS)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                own = OUTPUT if parameter.name == "help" else COMMON
                if parameter.param_type_name == "argument":
                    own, record = "Arguments", (parameter.metavar or record[0], record[1])
                groups[getattr(parameter, "rich_help_panel", None) or own].append(record)
        if self.name in ("certify", "bound"):
            groups["Bounds"] = _bounds(self.name)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _bounds(command: str) -> list[tuple[str, str]]:
    from riskcert.certificate.proofs.calculation import CalculationProof
    from riskcert.rules.methods.table import BOUNDS

    offered = CalculationProof.bounds if command == "bound" else BOUNDS
    return [(name, BOUNDS[name].summary) for name in offered]
