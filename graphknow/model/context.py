"""The one JSON-LD context, read into tables."""

from __future__ import annotations

import json
from typing import Any

from graphknow.model.assets import CONTEXTS

CONTEXT: dict[str, Any] = json.loads((CONTEXTS / "graphknow.jsonld").read_bytes())["@context"]

FIELD: str = CONTEXT["@vocab"]
CONTEXT_PREFIXES: dict[str, str] = {
    name: value
    for name, value in CONTEXT.items()
    if not name.startswith("@") and isinstance(value, str) and value.endswith((":", "/", "#"))
}
# These are spelt out as a name comes in. Stored names expand only by the context's, which never change.
PREFIXES = CONTEXT_PREFIXES | {
    "schema": "https://schema.org/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "dcat": "http://www.w3.org/ns/dcat#",
}

GK = PREFIXES["gk"]
TYPE = PREFIXES["type"]
ENTITY = PREFIXES["entity"]
AGENT = PREFIXES["agent"]
PROV = PREFIXES["prov"]
RDF = PREFIXES["rdf"]
RDFS = PREFIXES["rdfs"]
XSD = PREFIXES["xsd"]
SH = PREFIXES["sh"]


def expand_prefix(text: str) -> str:
    """`type:paper` as a full IRI. As in JSON-LD, anything else stays as it is."""
    prefix, colon, rest = text.partition(":")
    if colon and prefix in CONTEXT_PREFIXES and not rest.startswith("//"):
        return CONTEXT_PREFIXES[prefix] + rest
    return text


# The envelope's terms, each with its predicate.
FACT_TERMS: dict[str, str] = {
    name: expand_prefix(definition["@id"])
    for name, definition in {
        "subject": CONTEXT["subject"],
        "confidence": CONTEXT["confidence"],
        **CONTEXT["Fact"]["@context"],
    }.items()
}
FACT = expand_prefix(CONTEXT["Fact"]["@id"])
SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
RELATION = expand_prefix(CONTEXT["Relation"]["@id"])
NULL = expand_prefix(CONTEXT["Null"]["@id"])
SEARCH = expand_prefix("gk:search")
INDEX = expand_prefix("gk:index")
