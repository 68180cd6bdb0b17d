"""Query strings and forms, and the media types in which the SPARQL Protocol carries queries and answers."""

from __future__ import annotations

from graphknow.errors import Invalid

FORM = "application/x-www-form-urlencoded"
DIRECT = {"application/sparql-query": "query", "application/sparql-update": "update"}
CONTENT_TYPES = {
    "json": "application/sparql-results+json",
    "xml": "application/sparql-results+xml",
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "turtle": "text/turtle; charset=utf-8",
    "ntriples": "application/n-triples",
    "rdfxml": "application/rdf+xml",
    "jsonld": "application/ld+json",
}
MEDIA_TYPES = {format: name.partition(";")[0] for format, name in CONTENT_TYPES.items()}

Fields = dict[str, list[str]]

_FIELDS = 10_000


def text_of(body: bytes) -> str:
    try:
        return body.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise Invalid("the request is not UTF-8 text. Send it as UTF-8.") from None


def form_of(encoded: bytes) -> Fields:
    fields: Fields = {}
    if encoded.count(b"&") >= _FIELDS:
        raise Invalid(f"the request has over {_FIELDS:,} parameters. Send fewer.")
    for pair in filter(None, encoded.split(b"&")):
        name, _, value = pair.partition(b"=")
        fields.setdefault(_unquoted(name), []).append(_unquoted(value))
    return fields


def _unquoted(encoded: bytes) -> str:
    # urllib's is written in Python, and would take a sixth of a small query's time.
    escaped = encoded.replace(b"+", b" ").replace(b"\\", b"%5C").replace(b"%", b"\\x")
    try:
        return escaped.decode("unicode_escape").encode("latin-1").decode()
    except UnicodeDecodeError:
        raise Invalid("a parameter is not percent-encoded UTF-8. Write % itself as %25.") from None


def sparql_fields(query_string: bytes, media_type: str | None, body: bytes) -> Fields:
    """`media_type` is FORM or one of DIRECT, or None for a GET."""
    fields = form_of(query_string) if query_string else {}
    if media_type:
        more = form_of(body) if media_type == FORM else {DIRECT[media_type]: [text_of(body)]}
        for name, values in more.items():
            fields.setdefault(name, []).extend(values)
    return fields
