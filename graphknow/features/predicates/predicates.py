"""Declares predicates. A declaration is a rule, under the predicate's IRI."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, shown
from graphknow.features.confidence.policy import turn_inference_on
from graphknow.model import jsontext
from graphknow.model.context import FIELD
from graphknow.model.iri import IRI, compact, resolve
from graphknow.model.result import Result
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_KIND = "predicate"


@dataclass(frozen=True, slots=True)
class Predicate(Result):
    """An `exclusive` predicate gives a subject one object at a time.

    After `add`, `note` says if inference was turned on.
    """

    iri: IRI
    exclusive: bool
    inverse: IRI | None
    transitive: bool
    symmetric: bool
    note: str | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in Result.to_json(self).items() if value or name != "note"}


def declared(view: View) -> dict[str, Predicate]:
    stored = {rule.key: jsontext.loads(rule.body) for rule in view.rules(_KIND)}
    return {
        iri: Predicate(**{**fields, "iri": IRI(iri), "inverse": fields["inverse"] and IRI(fields["inverse"])})
        for iri, fields in sorted(stored.items())
    }


def add(caller: Caller, name: object, inverse: object, **flags: bool) -> Predicate:
    for flag, value in flags.items():
        if type(value) is not bool:
            raise Invalid(f"{flag}: expected True or False, not {shown(value)}.")
    other = None if inverse is None else resolve(inverse, FIELD, "inverse")
    predicate = Predicate(resolve(name, FIELD, "name"), inverse=other, note=None, **flags)

    def decide(tx: Transaction) -> Predicate:
        tx.access.require_operator("declare predicates")
        if declared(tx).get(predicate.iri) != predicate:
            tx.append([RuleSet(kind=_KIND, key=predicate.iri, body=jsontext.dumps(predicate.to_json()))])
        infers = predicate.inverse or predicate.transitive or predicate.symmetric
        return replace(predicate, note=turn_inference_on(tx)) if infers else predicate

    return caller.write(decide)


def listed(caller: Caller) -> list[Predicate]:
    with caller.read() as view:
        return list(declared(view).values())


def remove(caller: Caller, name: object) -> Predicate:
    iri = resolve(name, FIELD, "name")

    def decide(tx: Transaction) -> Predicate:
        tx.access.require_operator("remove predicates")
        if (predicate := declared(tx).get(iri)) is None:
            raise NotFound(f"the predicate {compact(iri)} is not declared. See `predicates list`.")
        tx.append([RuleRemoved(kind=_KIND, key=iri)])
        return predicate

    return caller.write(decide)
