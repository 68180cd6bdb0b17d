"""The schemas and shapes that hold in a view, compiled.

A schema is the rule ("schema", its IRI) with its `type` in the header. A shape is the rule ("shape", its
name) with Turtle as the body; it gates writes unless the header has `validate_only`.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from graphknow.check.schemas import SchemaSet
from graphknow.ledger.view import View
from graphknow.model import jsontext

if TYPE_CHECKING:
    from graphknow.check.gate import Gate


class Rules:
    """Needs no open view, so a write is validated outside every lock. Get it with `rules_of`."""

    def __init__(self, view: View) -> None:
        self.changed = view.settings.rules_changed
        self.secret = view.secret
        self.schemas = SchemaSet(
            [(rule.header["type"], rule.key, jsontext.loads(rule.body)) for rule in view.rules("schema")]
        )
        self._shapes = [
            rule.body.decode() for rule in view.rules("shape") if not rule.header.get("validate_only")
        ]

    @cached_property
    def gate(self) -> Gate:
        from graphknow.check.gate import Gate

        return Gate(self._shapes)

    def hold_in(self, view: View) -> bool:
        return self.changed == view.settings.rules_changed


def rules_of(view: View) -> Rules:
    return view.from_rules(Rules)
