"""Rewrites the table of routes in docs/reference/http.md: python tests/http_reference.py"""

import re
from pathlib import Path

from graphknow.model.filters import FILTERS
from graphknow.server.routes import API_ROUTES

PAGE = Path(__file__).parent.parent / "docs/reference/http.md"


def row(route):
    parameters = {key: each for key, each in route.parameters.items() if key not in ("as_of", "branch")}
    has_filters = parameters.keys() >= FILTERS.keys()
    names = [
        f"**{key}**" if each.required else key
        for key, each in parameters.items()
        if each.required or not (has_filters and key in FILTERS)
    ]
    cell = ", ".join(names + ["*filters*"] * has_filters)
    return f"| `{route.path}` | {', '.join(route.methods)} | {cell}".rstrip() + " |\n"


def page():
    table = "".join(sorted(map(row, API_ROUTES.values())))
    return re.sub(
        r"(?:^\| `/api/\S+` \| [A-Z, ]+ \|.*\n)+", table, PAGE.read_text("utf-8"), flags=re.MULTILINE
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
