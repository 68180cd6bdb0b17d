"""The media types of answers, and which of them a client prefers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from starlette.responses import Response

from graphknow.graph.request import Written
from graphknow.graph.results import ROW_FORMATS, TRIPLE_FORMATS
from graphknow.server.failures import Refusal
from graphknow.server.forms import CONTENT_TYPES, MEDIA_TYPES

# Whatever is stored, no browser keeps it, runs it or lets another page have it.
DATA_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"sandbox; default-src 'none'"),
]
# What clients also ask for, beside the standard's media type.
_ALIASES = {
    "json": ("application/json",),
    "xml": ("application/xml",),
    "turtle": ("application/turtle", "application/x-turtle", "text/n3"),
    "ntriples": ("text/plain",),
    "rdfxml": ("application/xml",),
    "jsonld": ("application/json",),
}


def _weights(accept: str) -> dict[str, float]:
    weights = {}
    for item in accept.lower().split(","):
        name, *parameters = (part.strip() for part in item.split(";"))
        try:
            weights[name] = next((float(each[2:]) for each in parameters if each.startswith("q=")), 1.0)
        except ValueError:
            continue
    return weights


def _best(formats: Iterable[str], weights: dict[str, float]) -> str | None:
    def rank(format: str) -> tuple[float, int]:
        """The most specific range gives the weight, and of equal weights the more specific wins."""
        standard = MEDIA_TYPES[format]
        ranges = [[standard], _ALIASES.get(format, ()), [standard.partition("/")[0] + "/*"], ["*/*"]]
        for vagueness, names in enumerate(ranges):
            if found := [weights[name] for name in names if name in weights]:
                return max(found), -vagueness
        return 0, 0

    best = max(formats, key=rank)
    return best if rank(best)[0] > 0 else None


@lru_cache(maxsize=256)
def negotiate(accept: str) -> tuple[str | None, str | None]:
    """The format for rows, and that for triples. None where the client reads none."""
    weights = _weights(accept.strip() or "*/*")
    return _best(ROW_FORMATS, weights), _best(TRIPLE_FORMATS, weights)


def response_with(written: Written) -> Response:
    if written.format is None:
        rows, triples = (", ".join(MEDIA_TYPES[f] for f in each) for each in (ROW_FORMATS, TRIPLE_FORMATS))
        raise Refusal(
            406, f"the answer cannot come in that format. Rows come as {rows}; triples as {triples}."
        )
    return Response(written.body, media_type=CONTENT_TYPES[written.format])
