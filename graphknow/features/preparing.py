"""Turns a caller's fact into a record, without a lock: envelope, JSON Schema, expansion."""

from __future__ import annotations

import os
from hashlib import blake2b
from typing import Any, NamedTuple

from graphknow.errors import Invalid, shown
from graphknow.features.admission import Pending
from graphknow.features.rules import Rules
from graphknow.model import jsontext
from graphknow.model.context import RELATION
from graphknow.model.envelope import named_schema, read_envelope
from graphknow.model.record import Detail, Header, Record, pack
from graphknow.model.record_rdf import fact_text, links_in, relation_line

_FROM_SCHEMA = ("schema", "unchecked", "hints")


def uuid_urn(random: bytes, version: str) -> str:
    digits = random.hex()
    variant = "89ab"[random[8] >> 6] + digits[17:20]
    return f"urn:uuid:{digits[:8]}-{digits[8:12]}-{version}{digits[13:16]}-{variant}-{digits[20:]}"


def keyed_id(secret: bytes, *parts: bytes) -> str:
    """The same in this store for the same parts, and no clue to them."""
    return uuid_urn(blake2b(b"\n".join(parts), key=secret, digest_size=16).digest(), "8")


class Preparer(NamedTuple):
    """With `type`, what is given is a payload, and its id follows from its content."""

    rules: Rules
    agent: str | None
    now: int
    graph: str
    graph_was_named: bool
    draft: bool = False
    type: str | None = None

    def prepare(self, given: object, position: int = 0) -> Pending:
        if self.type is not None:
            given = self._wrapped(given)
        fact, document = jsontext.capture(given)
        header, detail = read_envelope(fact, self.graph, self.agent, self.now)
        is_new = not header["id"] and self.type is None and not fact.get("timestamp")
        if is_new:
            header["id"] = uuid_urn(os.urandom(16), "4")
        elif not header["id"]:
            content = jsontext.dumps(fact, sort=True)
            header["id"] = keyed_id(self.rules.secret, self.graph.encode(), header["owner"].encode(), content)
        if self.draft:
            header["draft"] = True
        if header["type"] == RELATION:
            ((subject, detail["link"]),) = links_in(relation_line(detail, fact["payload"]))
            detail["subjects"] = [subject]
        pending = _checked(self.rules, header, detail, fact, document, position)
        pending.is_new = is_new
        return pending

    def _wrapped(self, payload: object) -> dict[str, Any]:
        if not isinstance(payload, dict):
            raise Invalid(f"a plain record is a JSON object, not {shown(payload)}. Wrap it in one.")
        return {"semantic_type": self.type, "payload": payload}


def prepare_again(rules: Rules, pending: Pending) -> Pending:
    """For a fact whose schemas changed between its check and its turn to be written."""
    detail: Any = {key: value for key, value in pending.detail.items() if key not in _FROM_SCHEMA}
    document = pending.body.split(b"\n", 2)[1]
    return _checked(rules, pending.header, detail, jsontext.loads(document), document, pending.position)


def _checked(
    rules: Rules, header: Header, detail: Detail, fact: Any, document: bytes, position: int
) -> Pending:
    payload = fact["payload"]
    schema, unchecked, hints = rules.schemas.check(header["type"], named_schema(fact), payload)
    if schema:
        detail["schema"] = schema
    if unchecked:
        detail["unchecked"] = True
    if hints:
        detail["hints"] = hints
    text = fact_text(header, detail, payload)
    pending = Pending(header, detail, pack(detail, document), text, position)
    pending.is_undated = not fact.get("timestamp")
    return pending


def same_content(pending: Pending, record: Record) -> bool:
    """As given, whatever the order of keys."""
    if record.body is None:
        return False
    one, other = (body.split(b"\n", 2)[1] for body in (pending.body, record.body))
    return one == other or _canonical(one) == _canonical(other)


def _canonical(document: bytes) -> bytes:
    return jsontext.dumps(jsontext.loads(document), sort=True)
