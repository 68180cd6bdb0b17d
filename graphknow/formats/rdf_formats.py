"""The RDF syntaxes, by name and by file extension."""

from __future__ import annotations

from pyoxigraph import RdfFormat

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.formats.files import PathLike, extension_of, path_of

FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "trig": RdfFormat.TRIG,
    "ntriples": RdfFormat.N_TRIPLES,
    "nquads": RdfFormat.N_QUADS,
    "rdfxml": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
}
LINE_SYNTAXES = (RdfFormat.N_TRIPLES, RdfFormat.N_QUADS)
_EXTENSIONS = {
    "ttl": "turtle",
    "nt": "ntriples",
    "nq": "nquads",
    "rdf": "rdfxml",
    "rdfs": "rdfxml",
    "owl": "rdfxml",
    "xml": "rdfxml",
    "json": "jsonld",
}


def format_of(path: PathLike, name: str | None) -> RdfFormat:
    """The syntax that `name` gives, such as "turtle", "ttl" or "JSON-LD"; else the one of the extension."""
    extension = extension_of(path_of(path))
    key = extension if name is None else str(name).lower().replace("-", "").replace("/", "")
    if syntax := FORMATS.get(_EXTENSIONS.get(key, key)):
        return syntax
    choices = ", ".join(FORMATS)
    if name is None:
        raise Invalid(f"{path}: the name does not tell the RDF syntax. Pass --format (format=): {choices}.")
    raise Invalid(f"format: {shown(name)} is not one of {choices}.{did_you_mean(key, FORMATS)}")
