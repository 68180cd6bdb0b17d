"""Declares and removes prefixes, and learns those of a loaded file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial

from graphknow.caller import Caller
from graphknow.errors import Conflict, Denied, Invalid, LimitExceeded, NotFound, did_you_mean, shown
from graphknow.model import limits
from graphknow.model.context import PREFIXES
from graphknow.model.iri import checked, compact, graph_iri
from graphknow.model.prefixed import NAME, RESERVED, SCHEMES
from graphknow.store.events.prefixes import PrefixDeclared, PrefixRemoved
from graphknow.store.prefixes import declarations, in_force, is_scheme
from graphknow.store.transaction import Transaction


def _is_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= 64 and re.fullmatch(NAME, name) is not None


def _known(tx: Transaction, graph: str) -> tuple[dict[str, str], set[str]]:
    """What names mean to the caller or in the graph, and those that the graph has."""
    own = {each.name: each.iri for each in declarations(tx) if each.graph == graph}
    return {**in_force(tx), **own, **PREFIXES}, set(own)


def add(caller: Caller, name: str, iri: str, graph: str | None) -> dict[str, str]:
    name = name.removesuffix(":") if isinstance(name, str) else name
    if not _is_name(name):
        raise Invalid(f"name: {shown(name)} is no prefix. Write a letter, and then letters, digits, - or _.")
    if name in RESERVED and name not in PREFIXES:
        raise Invalid(f"name: {name} is a URI scheme. Choose another.")
    iri, target = str(checked(iri, "iri")), graph_iri(graph, caller.agent)

    def decide(tx: Transaction) -> dict[str, str]:
        tx.claim(target)
        known, own = _known(tx, target)
        if known.get(name, iri) != iri:
            cure = "Choose another name" + ("" if name in PREFIXES else ", or remove that prefix first")
            raise Conflict(f"name: {name} already stands for {known[name]}. {cure}.")
        if name not in own and name not in PREFIXES:
            if len(own) >= limits.PREFIXES:
                raise LimitExceeded(
                    f"{target} has {limits.PREFIXES:,} prefixes, which is the limit. Remove one."
                )
            tx.append([PrefixDeclared(name=name, iri=iri, graph=target)])
        return {name: iri}

    return caller.write(decide)


def learn(tx: Transaction, found: Mapping[str, Mapping[str, str]]) -> None:
    """Declares a file's prefixes for each graph's readers, but none that would change what a name means."""
    if tx.branch or not any(found.values()):
        return
    known, is_in_use = in_force(tx), cache(partial(is_scheme, tx))
    own: defaultdict[str, set[str]] = defaultdict(set)
    for each in declarations(tx):
        own[each.graph].add(each.name)
    for graph, prefixes in found.items():
        new = [
            PrefixDeclared(name=name, iri=iri, graph=graph)
            for name, iri in list(prefixes.items())[: limits.PREFIXES]
            if _is_name(name)
            and not any(name in taken for taken in (RESERVED, SCHEMES, PREFIXES, own[graph]))
            if len(iri) <= limits.IRI_LENGTH and known.get(name, iri) == iri and not is_in_use(name)
        ]
        if new := new[: max(0, limits.PREFIXES - len(own[graph]))]:
            tx.append(new)


def forget(tx: Transaction, graph: str) -> None:
    if names := _known(tx, graph)[1]:
        tx.append([PrefixRemoved(name=name, graph=graph) for name in sorted(names)])


def remove(caller: Caller, name: str) -> dict[str, str]:
    def decide(tx: Transaction) -> dict[str, str]:
        if isinstance(name, str) and name in PREFIXES:
            raise Invalid(f"name: {name} is built in, and stays.")
        found = [each for each in declarations(tx) if each.name == name]
        if not found:
            raise NotFound(f"there is no prefix {shown(name)}.{did_you_mean(str(name), in_force(tx))}")
        own = [each for each in found if tx.agent in (None, each.owner) and each.graph in tx.access.writable]
        if not own:
            raise Denied(
                f"{name}: only {compact(found[0].owner)}, who declared it, or the operator may remove it."
            )
        tx.append([PrefixRemoved(name=name, graph=each.graph) for each in own])
        return {name: own[0].iri}

    return caller.write(decide)
