"""A fact as standard JSON-LD, from which any processor gets the triples that are stored."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from graphknow.model.context import CONTEXT, INDEX, NULL, RDF, RELATION, XSD
from graphknow.model.expand import Hints, decimal_term, is_link, shortened, typed_text
from graphknow.model.iri import derived, encode_key, entity_iri
from graphknow.model.jsontext import pointer_step
from graphknow.model.record import Record
from graphknow.model.record_rdf import object_type
from graphknow.model.standing import Status, causes_of
from graphknow.model.times import format_time

_LINK_TERMS = {"source": "source_fact_ids"}
_AS_THEY_ARE = ("subject", "source_kind", "scenario", "geo_scope", "assumptions", "tags", "unchecked")
# Past this, a processor may read a whole number as a double.
_EXACT = 2**53


def to_jsonld(record: Record, status: Status) -> dict[str, Any]:
    header = record.header
    detail: dict[str, Any] = dict(record.detail)
    id = header["id"]
    times = {"timestamp": header["time"], "expires_at": header.get("expires")}
    times |= {key: detail.get(key) for key in ("valid_from", "valid_to")}
    fact: dict[str, Any] = {
        "@context": deepcopy(CONTEXT),
        "@id": id,
        "@type": ["Fact", header["type"]],
        "producer_agent_id": header["owner"],
        **{key: format_time(time) for key, time in times.items() if time is not None},
        **{key: deepcopy(detail.get(key)) for key in _AS_THEY_ARE},
        **{_LINK_TERMS.get(key, key): list(ids) for key, ids in header.get("links", {}).items()},
        "confidence": status.confidence,
        "state": status.state,
        "reason": status.reason,
        "replaced_by": status.replaced_by,
        "merged_into": status.replaced_by if status.merged else None,
        "tainted": bool(status.taints) or None,
        "tainted_by": causes_of(status.taints) or None,
        "payload_schema": detail.get("schema"),
        "payload": _Nodes(derived(id, "payload"), detail.get("hints", {})).root(record.content),
        **{
            key: _Nodes(derived(id, key), {}).root(detail[key])
            for key in ("context", "extra")
            if key in detail
        },
    }
    if header["type"] == RELATION:
        predicate = entity_iri(record.content["predicate"]["@id"])
        value = _Nodes(id, object_type(record.detail)).value(id, record.content["object"], "/object")
        fact["@included"] = [{"@id": detail["subject"], predicate: value}]
    return {key: value for key, value in fact.items() if value is not None}


class _Nodes:
    """The JSON under one root, with the ids and types that the expansion gives it."""

    def __init__(self, root: str, hints: Hints) -> None:
        self._root = root
        self._hints = hints
        self._cells: list[dict[str, Any]] = []

    def root(self, data: dict[str, Any]) -> dict[str, Any]:
        node = self._object(self._root, data, "")
        # The cells of lists have IRIs, which "@list" cannot give, and nesting them would be as deep as long.
        return {**node, "@included": self._cells} if self._cells else node

    def _object(self, node: str, data: dict[str, Any], pointer: str) -> dict[str, Any]:
        described: dict[str, Any] = {"@id": node}
        for key, value in data.items():
            term, here = encode_key(key), pointer + pointer_step(key)
            if isinstance(value, list) and self._hints.get(here) != "list":
                described[term] = self._repeated(f"{node}/{term}", value, here)
            elif value is not None:
                described[term] = self.value(f"{node}/{term}", value, here)
        return described

    def _repeated(self, place: str, items: list[Any], pointer: str) -> list[Any]:
        values = []
        for index, item in enumerate(items):
            if item is not None:
                values.append(self.value(f"{place}/{index}", item, f"{pointer}/{index}"))
                if isinstance(item, dict) and not is_link(item):
                    values[-1][INDEX] = index
        return values

    def value(self, place: str, value: Any, pointer: str) -> Any:
        if value is None:
            return {"@id": NULL}
        if isinstance(value, dict):
            node = shortened(place, self._root)
            return {"@id": entity_iri(value["@id"])} if is_link(value) else self._object(node, value, pointer)
        if isinstance(value, list):
            return self._list(shortened(place, self._root), value, pointer)
        hint = self._hints.get(pointer)
        if isinstance(value, str):
            return _typed(typed_text(value, hint), value)
        is_decimal = hint == "decimal" and type(value) is not bool
        return _typed(decimal_term(value), value) if is_decimal else _number(value)

    def _list(self, place: str, items: list[Any], pointer: str) -> dict[str, str]:
        cells = [*(f"{place}/~{index}" for index in range(len(items))), f"{RDF}nil"]
        for index, item in enumerate(items):
            first = self.value(f"{place}/{index}", item, f"{pointer}/{index}")
            self._cells.append(
                {"@id": cells[index], f"{RDF}first": first, f"{RDF}rest": {"@id": cells[index + 1]}}
            )
        return {"@id": cells[0]}


def _typed(term: str, plain: Any) -> Any:
    if term.startswith("<"):
        return {"@id": term[1:-1]}
    if term.endswith(">"):
        form, _, datatype = term[1:-1].partition('"^^<')
        return {"@value": form, "@type": datatype}
    return plain


def _number(number: float) -> Any:
    """JSON-LD goes by a number's value, so it would read 2.0 as an integer and 10**21 as a double."""
    if isinstance(number, float):
        return {"@value": repr(number), "@type": f"{XSD}double"} if number.is_integer() else number
    return {"@value": str(number), "@type": f"{XSD}integer"} if abs(number) > _EXACT else number
