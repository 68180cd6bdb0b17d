"""A record's triples: those that never change, and those that tell its status."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import pyoxigraph as ox

from graphknow.errors import Invalid, shown
from graphknow.model.context import FACT, FACT_TERMS, RDF, RELATION
from graphknow.model.expand import (
    DATE_TIME,
    DOUBLE,
    TRUE,
    VALUE_TYPES,
    Expansion,
    Hints,
    decimal_term,
    is_link,
    quoted,
    typed_text,
)
from graphknow.model.iri import derived, entity_iri
from graphknow.model.record import Detail, Header, Record
from graphknow.model.standing import Status, Taint, causes_of
from graphknow.model.terms import term_text, to_python
from graphknow.model.times import LATEST, format_time

# Each predicate with the spaces around it, ready to join.
_P = {name: f" <{iri}> " for name, iri in FACT_TERMS.items()}
_A = f" <{RDF}type> "
_LINKS = {"source": _P["source_fact_ids"], **_P}
_OWNER, _TIME, _PAYLOAD = _P["producer_agent_id"], _P["timestamp"], _P["payload"]
_STATE, _CONFIDENCE = _P["state"], _P["confidence"]


def fixed_text(record: Record) -> str:
    """The N-Triples that a record was stored with. An erased one has none."""
    if record.body and record.header["kind"] == "fact":
        return fact_text(record.header, record.detail, record.content)
    return record.stored_triples


def fact_text(header: Header, detail: Detail, payload: dict[str, Any]) -> str:
    id = header["id"]
    fact = f"<{id}>"
    node = derived(id, "payload")
    lines = [
        f"{fact}{_A}<{FACT}> .\n{fact}{_A}<{header['type']}> .\n{fact}{_OWNER}<{header['owner']}> .\n"
        f'{fact}{_TIME}"{format_time(header["time"])}"{DATE_TIME} .\n{fact}{_PAYLOAD}<{node}> .\n'
    ]
    if "expires" in header:
        lines.append(f'{fact}{_P["expires_at"]}"{format_time(header["expires"])}"{DATE_TIME} .\n')
    if "links" in header:
        for relation, targets in header["links"].items():
            lines += [f"{fact}{_LINKS[relation]}<{target}> .\n" for target in targets]
    _describe_detail(lines, id, detail)
    Expansion(lines, node, "payload", detail.get("hints")).describe(node, payload)
    if header["type"] == RELATION:
        lines.append(relation_line(detail, payload))
    return "".join(lines)


def restamp(header: Header, text: str, time: int) -> str:
    """Moves the timestamp in a fact's header, and its expiry with it. Gives its `fact_text` as it then is."""
    if "expires" in header:
        expires = min(header["expires"] + time - header["time"], LATEST)
        text = _retimed(text, _P["expires_at"], header["expires"], expires)
        header["expires"] = expires
    text = _retimed(text, _TIME, header["time"], time)
    header["time"] = time
    return text


def _retimed(text: str, predicate: str, old: int, new: int) -> str:
    return text.replace(f'{predicate}"{format_time(old)}"', f'{predicate}"{format_time(new)}"', 1)


def _describe_detail(lines: list[str], id: str, detail: Detail) -> None:
    value: Any
    for key, value in detail.items():
        if key == "subject":
            lines.append(f"<{id}>{_P[key]}<{value}> .\n")
        elif key in ("tags", "geo_scope", "assumptions"):
            lines += [f"<{id}>{_P[key]}{quoted(word)} .\n" for word in value]
        elif key in ("source_kind", "scenario"):
            lines.append(f"<{id}>{_P[key]}{quoted(value)} .\n")
        elif key in ("valid_from", "valid_to"):
            lines.append(f'<{id}>{_P[key]}"{format_time(value)}"{DATE_TIME} .\n')
        elif key == "schema":
            lines.append(f"<{id}>{_P['payload_schema']}<{value}> .\n")
        elif key == "unchecked":
            lines.append(f"<{id}>{_P[key]}{TRUE} .\n")
        elif key in ("context", "extra"):
            node = derived(id, key)
            lines.append(f"<{id}>{_P[key]}<{node}> .\n")
            Expansion(lines, node, key).describe(node, value)


def object_type(detail: Detail) -> Hints:
    """The hint for a relation's object, if that is a date, a decimal or the like."""
    hint = detail["hints"].get("/object") if "hints" in detail else None
    return {"/object": hint} if hint in VALUE_TYPES else {}


def relation_line(detail: Detail, payload: dict[str, Any]) -> str:
    """The direct triple that a relation asserts."""
    predicate, value = payload.get("predicate"), payload.get("object")
    if "subject" not in detail or type(predicate) is not dict or not is_link(predicate):
        raise Invalid('a relation needs a subject and a payload.predicate {"@id": IRI}. Use relate.')
    hint = object_type(detail).get("/object")
    if type(value) is dict and is_link(value):
        term = f"<{entity_iri(value['@id'], 'object')}>"
    elif type(value) is str and hint:
        term = typed_text(value, hint)
    elif isinstance(value, int | float) and type(value) is not bool and hint == "decimal":
        term = decimal_term(value)
    elif isinstance(value, str | int | float):
        term = term_text(value, "object")
    else:
        raise Invalid(f"object: expected a name, an IRI, text, a number or a bool, not {shown(value)}.")
    return f"<{detail['subject']}> <{entity_iri(predicate['@id'], 'predicate')}> {term} .\n"


def links_in(text: str) -> list[tuple[str, int]]:
    """Each triple's subject, and a checksum above 0 of the rest. Spellings of one number have the same."""
    links = []
    for quad in ox.parse(text, ox.RdfFormat.N_TRIPLES, lenient=True):
        if isinstance(quad.subject, ox.NamedNode) and isinstance(quad.object, ox.NamedNode | ox.Literal):
            value = to_python(quad.object)
            same = f"{value:.15g}" if isinstance(value, int | float) and not abs(value) > 1e300 else value
            links.append((quad.subject.value, link_range(str(quad.predicate))[0] + crc32(str(same).encode())))
    return links


def link_range(predicate: str) -> tuple[int, int]:
    """The checksums that `links_in` can give to triples with this `<predicate>`."""
    lowest = (1 + (crc32(predicate.encode()) >> 12)) << 32
    return lowest, lowest + 2**32 - 1


def status_text(header: Header, status: Status) -> str:
    """State and current confidence. A live document that states no confidence has neither."""
    if status.confidence is None and status.reason is None:
        return ""
    node = f"<{header['id']}>"
    text = f'{node}{_STATE}"{status.state}" .\n'
    if status.confidence is not None:
        text += f'{node}{_CONFIDENCE}"{status.confidence!r}"{DOUBLE} .\n'
    if status.reason:
        text += f'{node}{_P["reason"]}"{status.reason}" .\n'
    if status.replaced_by:
        text += f"{node}{_P['replaced_by']}<{status.replaced_by}> .\n"
        if status.merged:
            text += f"{node}{_P['merged_into']}<{status.replaced_by}> .\n"
    return text


def taint_text(id: str, taints: Iterable[Taint]) -> str:
    causes = [f"<{id}>{_P['tainted_by']}<{cause}> .\n" for cause in causes_of(taints)]
    return f"<{id}>{_P['tainted']}{TRUE} .\n{''.join(causes)}" if causes else ""


def record_text(record: Record, status: Status) -> str:
    """All that a reader who sees `status` finds of the record in the graph."""
    if record.body is None:
        return ""
    header = record.header
    return fixed_text(record) + status_text(header, status) + taint_text(header["id"], status.taints)
