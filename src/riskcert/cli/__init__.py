"""The command line: parse, call the library, render."""


def main() -> None:
    import io
    import sys

    from riskcert.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every console has δ
    app(prog_name="riskcert")
