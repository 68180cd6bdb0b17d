"""The templates in queries/, and those that the operator has added to a store."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from graphknow.arguments import with_declarations
from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, Invalid, NotFound, QueryError, did_you_mean, shown
from graphknow.features.queries.searching import prepared
from graphknow.formats.files import STDIN, PathLike, read_text
from graphknow.model import jsontext, limits
from graphknow.model.assets import QUERIES
from graphknow.model.iri import IRI
from graphknow.model.templates import Template, parse
from graphknow.model.times import EARLIEST
from graphknow.sparql.guard import prepare
from graphknow.sparql.results import Answer
from graphknow.sparql.tokens import scan
from graphknow.store.events.rules import RuleRemoved, RuleSet
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_KIND = "template"
_NAME = re.compile(r"\w{1,64}")
_TRIAL_SECONDS = 10


@cache
def _built_in() -> dict[str, Template]:
    files = sorted(QUERIES.glob("*.rq"))
    return {file.stem: parse(file.stem, file.read_text("utf-8"), built_in=True) for file in files}


def _known(view: View) -> dict[str, Template]:
    added = {rule.key: parse(rule.key, rule.body.decode(), built_in=False) for rule in view.rules(_KIND)}
    # A store's own template keeps its name when a later version ships one of the same.
    return _built_in() | added


def _name(name: object) -> str:
    plain = name.lower().removesuffix(".rq").replace("-", "_") if isinstance(name, str) else ""
    if not _NAME.fullmatch(plain):
        raise Invalid(f"template: {shown(name)} is not a name. Use up to 64 letters, digits, - and _.")
    return plain


def _find(view: View, name: object) -> Template:
    known, key = view.from_rules(_known), _name(name)
    if key not in known:
        cure = did_you_mean(key, known) or f" There are: {', '.join(known)}."
        raise NotFound(f"there is no template {shown(name)}.{cure}")
    return known[key]


def listed(caller: Caller) -> list[Template]:
    # Today's templates serve for the past too.
    with caller._replace(as_of=None).read() as view:
        return sorted(view.from_rules(_known).values(), key=lambda template: template.name)


def get(caller: Caller, name: object) -> Template:
    with caller._replace(as_of=None).read() as view:
        return _find(view, name)


def run(caller: Caller, name: object, params: object, timeout: float | None) -> Answer:
    template = get(caller, name)
    if not isinstance(params, Mapping):
        raise QueryError(f'params: expected values by name, as {{"agent": "planner"}}, not {shown(params)}.')
    values = template.bound(params, caller.agent, caller.now())
    query = prepared(caller, template.sparql, values, None, template.history)
    return caller.answer(query, history=template.history, timeout=timeout)


def add(caller: Caller, path: PathLike | None, text: str | None, name: str | None) -> Template:
    with caller.read() as view:
        view.access.require_operator("add templates")
    if path is not None and text is None and isinstance(path, str | os.PathLike):
        if name is None and path == STDIN:
            raise Invalid("template: one that is read from stdin needs a name. Give it with --name.")
        text, name = read_text(path, limits.QUERY_LENGTH), name or Path(path).stem.replace(" ", "_")
    elif path is not None or not isinstance(text, str) or name is None:
        raise Invalid("template: give the path of an .rq file, or else text= and name=.")
    sparql = jsontext.capture(text)[0].removeprefix("\ufeff")
    # It keeps the prefixes that it uses, after its opening comments, so that it outlives their removal.
    start = len(sparql) - len(re.sub(r"\A(\s*#.*)*\s*", "", sparql))
    sparql = sparql[:start] + with_declarations(caller, sparql[start:])
    template = parse(_name(name), sparql, built_in=False)
    _try_out(caller, template)

    def decide(tx: Transaction) -> Template:
        known = tx.from_rules(_known).get(template.name)
        if known and known.built_in:
            raise Conflict(f"{template.name} is a built-in template. Give yours another name.")
        if known != template:
            tx.append([RuleSet(kind=_KIND, key=template.name, body=sparql.encode())])
        return template

    return caller.write(decide)


def _try_out(caller: Caller, template: Template) -> None:
    """Runs it on the empty store of before all time, so that a mistake shows now and not at the first use."""
    samples = {each.name: 1 if each.kind == "number" else IRI("urn:sample") for each in template.parameters}
    required = {each.name: samples[each.name] for each in template.parameters if each.required}
    queries = {prepare(template.sparql, given): None for given in (samples, required)}
    for token in scan(template.sparql).tokens:
        # Left unbound, what was meant as a parameter would match everything.
        if token.kind == "variable" and token.text[0] == "$" and token.text[1:] not in samples:
            raise Invalid(
                f"template {template.name}: {token.text} is not declared. Write an ordinary variable with ?, "
                f"or put `# @param {token.text[1:]} value` above the query."
            )
    for query in queries:
        caller._replace(as_of=EARLIEST).answer(query, timeout=_TRIAL_SECONDS if query.risky else None)


def remove(caller: Caller, name: object) -> Template:
    def decide(tx: Transaction) -> Template:
        tx.access.require_operator("remove templates")
        template = _find(tx, name)
        if template.built_in:
            raise Denied(
                f"{template.name} is a built-in template, and stays. Remove only those that you added."
            )
        tx.append([RuleRemoved(kind=_KIND, key=template.name)])
        return template

    return caller.write(decide)
