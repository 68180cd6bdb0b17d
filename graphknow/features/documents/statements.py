"""What a document's triples say about the record itself, and what only the store may say."""

from __future__ import annotations

import json
from collections.abc import Iterable

from graphknow.errors import Denied, Invalid, shown
from graphknow.jsonld.triples import RDF_TYPE
from graphknow.model.context import FACT_TERMS, GK, XSD
from graphknow.model.envelope import read_confidence
from graphknow.model.iri import compact, field_iri, is_derived, owner_of
from graphknow.model.record import Detail, Header

_TERMS = {name: f"<{iri}>" for name, iri in FACT_TERMS.items()}
_SUBJECT, _CONFIDENCE, _SOURCE = _TERMS["subject"], _TERMS["confidence"], _TERMS["source_fact_ids"]
_TAGS = (_TERMS["tags"], f"<{field_iri('tags')}>")
_OF_THE_RECORD = frozenset({RDF_TYPE, _SUBJECT, _CONFIDENCE, _SOURCE, *_TAGS})
_STORES_OWN = frozenset(
    _TERMS[name]
    for name in (
        "payload",
        "state",
        "reason",
        "replaced_by",
        "merged_into",
        "tainted",
        "tainted_by",
        "expires_at",
        "supersedes",
    )
)
_NUMBERS = tuple(f"^^<{XSD}{name}>" for name in ("double", "float", "decimal", "integer"))
_ENGINE = f"<{GK}"


def subjects_of(id: str, lines: Iterable[str], *, is_part: bool = False) -> list[str]:
    """The IRIs that lines of the document `id` describe. Raises Denied for what only the store may say."""
    nodes: dict[str, None] = {}
    for line in lines:
        node, predicate, value = line.split(" ", 2)
        nodes[node] = None
        if predicate == RDF_TYPE and value.startswith(_ENGINE):
            raise Denied(
                f"@type: only the store makes a {compact(value[1:-4])}. Write a fact with add, "
                "or choose another type."
            )
        if predicate in _STORES_OWN or (
            predicate == _CONFIDENCE and node[0] == "<" and (is_part or node[1:-1] != id)
        ):
            raise Denied(
                f"{node.strip('<>')}: only the store sets its {compact(predicate[1:-1])}. Leave it out."
            )
    subjects = []
    for iri in (node[1:-1] for node in nodes if node[0] == "<"):
        if not is_derived(iri):
            subjects.append(iri)
        elif owner_of(iri) != id:
            raise Denied(f"@id: {iri} is a node inside another record. Link to it, and say nothing of it.")
    return subjects


def read_statements(header: Header, detail: Detail, lines: list[str]) -> list[str]:
    """Notes types, subject, confidence, sources and tags. Gives the lines without the confidence."""
    root = f"<{header['id']}> "
    said: dict[str, list[str]] = {}
    own = [line[len(root) : -3].partition(" ") for line in lines if line.startswith(root)]
    for predicate, _, value in own:
        if predicate in _OF_THE_RECORD:
            said.setdefault(predicate, []).append(value)
    if not own:
        # A bare @graph is found by the types of its members.
        triples = (line[:-3].split(" ", 2) for line in lines)
        said[RDF_TYPE] = list({value: 0 for _, predicate, value in triples if predicate == RDF_TYPE})
    detail["types"] = _iris(said.get(RDF_TYPE, ()))
    if detail["types"]:
        header["type"] = detail["types"][0]
    if sources := [source for source in _iris(said.get(_SOURCE, ())) if source != header["id"]]:
        header["links"] = {"source": sources}
    if tags := [json.loads(tag) for key in _TAGS for tag in said.get(key, ()) if tag[-1] == '"']:
        detail["tags"] = list(dict.fromkeys(tags))
    if _SUBJECT in said:
        if len(said[_SUBJECT]) > 1 or not (subjects := _iris(said[_SUBJECT])):
            raise Invalid("subject: expected one name or IRI, of what the document is about.")
        detail["subject"] = subjects[0]
    if _CONFIDENCE not in said:
        return lines
    header["confidence"] = _confidence(said[_CONFIDENCE])
    return [line for line in lines if not line.startswith(root + _CONFIDENCE)]


def _iris(terms: Iterable[str]) -> list[str]:
    return [term[1:-1] for term in terms if term[0] == "<"]


def _confidence(terms: list[str]) -> float:
    text = terms[0][1:].rpartition('"')[0]
    try:
        if len(terms) == 1 and terms[0].endswith(_NUMBERS):
            return read_confidence(float(text))
    except ValueError:
        pass
    given = shown(text) if text and len(terms) == 1 else "several, or an object"
    raise Invalid(f"confidence: expected one number from 0 to 1, not {given}.")
