"""The sidebar, from plain lists of links, which a code host shows too."""

import re

CONTENTS = ("docs/index", "docs/benchmarks/README")
_LISTED = re.compile(r"^(?:- |\| )\[([^]]+)\]\(([^)#]+)\.md\)", re.MULTILINE)


def groups(text):
    """Each heading, with the title and page of every link that starts an item or a row under it."""
    first, *rest = re.split(r"^## (.*)$", text, flags=re.MULTILINE)
    for heading, body in [("", first), *zip(rest[::2], rest[1::2], strict=True)]:
        if listed := _LISTED.findall(body):
            yield heading, listed


def _add_contents(app, page, source):
    if page in CONTENTS:
        for heading, listed in groups(source[0]):
            entries = "".join(f"{title} <{target}>\n" for title, target in listed)
            caption = f":caption: {heading}\n" if heading else ""
            source[0] += f"\n```{{toctree}}\n:hidden:\n{caption}\n{entries}```\n"


def setup(app):
    app.connect("source-read", _add_contents)
