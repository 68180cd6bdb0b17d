"""Adds, lists and removes rules."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import cast

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound, did_you_mean, shown
from graphknow.features.confidence.policy import turn_inference_on
from graphknow.model import jsontext
from graphknow.model.result import Result
from graphknow.sparql.inference import rules
from graphknow.sparql.inference.reasoner import THEORY
from graphknow.sparql.inference.theory import RULE, Theory
from graphknow.sparql.unparser import write
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")


@dataclass(frozen=True, slots=True)
class Rule(Result):
    """`refused` says why it does not run. After `add`, `note` says if inference was turned on."""

    name: str
    construct: str
    refused: str | None = None
    note: str | None = field(default=None, compare=False)


def theory_of(caller: Caller, history: bool = False) -> Theory:
    return cast("Theory", caller.inferring(True).answer(THEORY, history=history))


def _stored(view: View) -> dict[str, str]:
    return {each.key: each.body.decode() for each in view.rules(RULE)}


def add(caller: Caller, name: object, construct: object) -> Rule:
    caller.require_present()
    with caller.read() as view:
        view.access.require_operator("add rules")
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise Invalid(f"name: {shown(name)} is not a name. Use up to 64 letters, digits, spaces, ., - and _.")
    if not isinstance(construct, str):
        raise Invalid(f"construct: expected CONSTRUCT {{ ... }} WHERE {{ ... }}, not {shown(construct)}.")
    jsontext.capture(str(construct))
    try:
        _check_among_others(theory_of(caller), rules.checked(name, rules.parse(construct)))
    except Invalid as error:
        raise Invalid(f"the rule {shown(name)} is refused: {error.cause}") from None

    def decide(tx: Transaction) -> Rule:
        if _stored(tx).get(name) != construct:
            tx.append([RuleSet(kind=RULE, key=name, body=construct.encode())])
        return Rule(name, str(construct), note=turn_inference_on(tx))

    return caller.write(decide)


def _check_among_others(before: Theory, rule: rules.Rule) -> None:
    after = Theory(before.declared.with_rule(rule), *before.parts[1:])
    refused = {each.name: reason for each, reason in after.refused.items()}
    if rule.name in refused:
        raise Invalid(refused[rule.name])
    for other in after.declared.rules:
        if other.name in refused and all(each.name != other.name for each in before.refused):
            raise Invalid(f"with it, the rule {shown(other.name)} could not run, since {refused[other.name]}")


def listed(caller: Caller) -> list[Rule]:
    with caller.read() as view:
        added = _stored(view)
    theory = theory_of(caller)
    refused = {each.name: reason for each, reason in theory.refused.items()}
    texts = dict(sorted(added.items())) | {
        each.name: write(each.query) for each in theory.declared.shape_rules
    }
    found = [Rule(name, text, refused.get(name)) for name, text in texts.items()]
    return found + [Rule(name, "", reason) for name, reason in theory.declared.unread.items()]


def remove(caller: Caller, name: object) -> Rule:
    def decide(tx: Transaction) -> Rule:
        tx.access.require_operator("remove rules")
        stored = _stored(tx)
        if not isinstance(name, str) or name not in stored:
            cure = did_you_mean(str(name), stored) or " The rules of a shapes file go with that file."
            raise NotFound(f"no rule {shown(name)} was added.{cure}")
        tx.append([RuleRemoved(kind=RULE, key=name)])
        return Rule(name, stored[name])

    return caller.write(decide)
