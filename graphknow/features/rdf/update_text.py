"""What `update` needs to know of its SPARQL: that it stays off the network, and what it can reach."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import pyoxigraph as ox

from graphknow.errors import LimitExceeded, QueryError
from graphknow.model import limits
from graphknow.sparql.guard import SERVICE, IsKnown, Prepared, bind, pointed, respelled
from graphknow.sparql.literals import masked_datatype
from graphknow.sparql.tokens import Names, Token, scan

NO_LOAD = "LOAD is not allowed: an update never reaches the network or a file. Use `graphknow load FILE`."

_LOAD = re.compile("load", re.IGNORECASE | re.ASCII)
_TERMS = ("variable", "iri", "name", "string", "number")
_TAKES_GRAPH = frozenset({"GRAPH", "WITH", "USING", "NAMED", "TO", "ADD", "MOVE", "COPY", "SILENT"})
# The keywords that can stand next to the name of a graph.
_GRAPH_KEYWORDS = _TAKES_GRAPH | {
    "DEFAULT", "ALL", "INSERT", "DELETE", "DATA", "WHERE", "CLEAR", "DROP", "CREATE"
}  # fmt: skip
_DATA_KEYWORDS = frozenset({"PREFIX", "BASE", "INSERT", "DELETE", "DATA"})
_PLAIN_SYNTAX = _DATA_KEYWORDS | {"WHERE", "WITH", "GRAPH", "OPTIONAL", "A", "TRUE", "FALSE", "^^", *"{}.;,"}


class Operation(NamedTuple):
    """One operation of an update. Oxigraph takes no prologue after a semicolon, so each runs by itself."""

    start: int
    text: str
    # The prefixes and the base that hold before it, and those that hold in it.
    before: tuple[dict[str, str], str | None]
    within: tuple[dict[str, str], str | None]
    # Its text up to the group after WHERE, with datatypes under their masks; and that group, if it has one.
    head: str
    where: str
    # The group that must match in the default graph for it to have an effect, if it reads that graph.
    condition: str
    is_data: bool

    def as_query(self, form: str, group: str) -> str:
        used = (f"PREFIX {name}: <{iri}> " for name, iri in self.within[0].items() if name + ":" in group)
        return f"{''.join(used)}{form} {group}"

    def run_on(self, store: ox.Store, text: str, **functions: Any) -> None:
        prefixes, base = self.before
        used = {name: iri for name, iri in prefixes.items() if name + ":" in text}
        store.update(text, base_iri=base, prefixes=used, **functions)


class Update(NamedTuple):
    """`graphs` are those that it names; with `any_graph` it reaches the others too."""

    prepared: Prepared
    operations: tuple[Operation, ...]
    graphs: frozenset[str]
    any_graph: bool
    uses_default: bool
    # It is several operations, or moves whole graphs.
    is_compound: bool
    # If it names all its subjects: every IRI in it, and so every subject that it can read or change.
    nodes: frozenset[str] | None
    # It does more than INSERT DATA.
    reads: bool
    # The numbers and typed literals in its triples, in Turtle.
    literals: frozenset[str]
    has_masks: bool

    def try_out(self, operation: Operation, text: str) -> None:
        """Raises a syntax error in `text`, which has the operation's length, at its place in the whole."""
        try:
            with suppress(RuntimeError):  # It has parsed, and misses a graph.
                operation.run_on(ox.Store(), text)
        except (SyntaxError, UnicodeError) as error:
            raise pointed(self.prepared, error, operation.start, text) from None


def read_update(
    sparql: str, params: Mapping[str, object] | None, base: str | None, is_known: IsKnown
) -> Update:
    prepared, is_update = bind(sparql, params, base, is_known, limits.RECORD_BYTES)
    if not is_update:
        raise QueryError("update takes a SPARQL Update, such as INSERT DATA { ... }. To read, use query.")
    if prepared.risky:
        raise LimitExceeded(
            "the update has too many patterns or nested functions to be run safely. Split it, or write what "
            "it inserts with CONSTRUCT and load that."
        )
    update = _outlined(prepared)
    # If it parses with both words respelled, neither is a keyword in it.
    harmless = respelled(respelled(prepared.text, SERVICE), _LOAD)
    if harmless != prepared.text:
        for operation, twin in zip(update.operations, operations_of(harmless, prepared.base), strict=True):
            try:
                if twin.text != operation.text:
                    update.try_out(twin, twin.text)
            except QueryError as error:
                raise QueryError(f"{error.cause} Neither SERVICE nor LOAD is allowed.") from None
    return update


def with_dataset(text: str, default: Sequence[str], named: Sequence[str]) -> str:
    """The update with these graphs as the USING clauses of each operation that has a pattern."""
    clauses = "".join(
        [*(f"USING <{each}> " for each in default), *(f"USING NAMED <{each}> " for each in named)]
    )
    outer = [token for token in scan(text).tokens if not token.depth]
    if any(token.text in ("USING", "WITH") for token in outer):
        raise QueryError("the update names its own dataset, with USING or WITH. Leave out one of the two.")
    parts, position = [], 0
    for index, token in enumerate(outer):
        if token.text == "WHERE":
            # DELETE WHERE takes no USING, so its pattern is written out as the template too.
            is_short = outer[index - 1].text == "DELETE"
            template = text[token.end : outer[index + 2].end] + " " if is_short and outer[index + 2 :] else ""
            parts += [text[position : token.start], template, clauses]
            position = token.start
    return "".join([*parts, text[position:]])


def operations_of(text: str, base: str | None, tokens: list[Token] | None = None) -> Iterator[Operation]:
    tokens, names = tokens or scan(text).tokens, Names(text, base)
    start = first = 0
    before = dict(names.prefixes), base
    ends = [index for index, token in enumerate(tokens) if token.text == ";" and not token.depth]
    for last in (*ends, len(tokens)):
        end = tokens[last].start if last < len(tokens) else len(text)
        iris = {index: names.read(tokens, index) for index in range(first, last)}
        outer = [token for token in tokens[first:last] if not token.depth]
        words = [token.text for token in outer]
        group = next((token.start for token in reversed(outer) if token.text == "{"), end)
        has_where = words[-3:] == ["WHERE", "{", "}"] and words[-4:-3] != ["DELETE"]
        head, position = "", start
        for index, iri in iris.items():
            token = tokens[index]
            is_in_head = not has_where or token.start < group
            if iri and is_in_head and tokens[index - 1].text == "^^" and masked_datatype(iri) != iri:
                head, position = f"{head}{text[position : token.start]}<{masked_datatype(iri)}>", token.end
        head += text[position : group if has_where else end]
        condition = text[group:end] if "WHERE" in words and not {"WITH", "USING"} & set(words) else ""
        if words[-4:-2] == ["DELETE", "DATA"]:
            # Its first triple stands for all, since thousands are too many for one pattern.
            ends_triple = (each for each in tokens[first:last] if each.text in (".", ",", ";", "}", "GRAPH"))
            condition = text[group : next(ends_triple).start] + "}"
        within = (dict(names.prefixes), names.base) if {"PREFIX", "BASE"} & set(words) else before
        if words:
            where = text[group:end] * has_where
            yield Operation(start, text[start:end], before, within, head, where, condition, "DATA" in words)
        start, first, before = end + 1, last + 1, within


def _outlined(prepared: Prepared) -> Update:
    tokens = scan(prepared.text).tokens
    names = Names(prepared.text, prepared.base)
    graphs: set[str] = set()
    nodes, literals = set(), set()
    any_graph = uses_default = has_with = False
    operations, named_depth = 1, 0
    for index, token in enumerate(tokens):
        word, before = token.text, tokens[index - 1].text if index else ""
        iri = names.read(tokens, index)
        if token.kind == "word":
            _check_word(token)
            has_with = has_with or word == "WITH"
            uses_default = uses_default or word == "DEFAULT"
            any_graph = any_graph or word == "ALL" or (word == "NAMED" and before != "USING")
            operations += word in ("ADD", "MOVE", "COPY")
        elif word == ";" and not token.depth:
            has_with, operations = False, operations + (index + 1 < len(tokens))
        elif word == "{" and not named_depth and index > 1 and tokens[index - 2].text == "GRAPH":
            named_depth = token.depth + 1
        elif word == "}" and token.depth < named_depth:
            named_depth = 0
        elif before in _TAKES_GRAPH:
            graphs.update([iri] if iri else ())
            any_graph = any_graph or token.kind == "variable"
        elif token.kind in _TERMS and token.depth and not (named_depth or has_with):
            # What stands in round brackets is an expression, or a list within a triple.
            uses_default = uses_default or token.inside != "("
        if iri:
            nodes.add(iri)
        if token.inside != "(" and (token.kind == "number" or (iri and before == "^^")):
            sign = before if before in ("+", "-") else ""
            literals.add(f"{tokens[index - 2].text}^^<{iri}>" if iri else sign + word)
    keywords = {token.text for token in tokens if token.kind == "word" and not token.depth}
    is_narrow = keywords <= _DATA_KEYWORDS or (not any_graph and _names_every_subject(tokens))
    return Update(
        prepared,
        tuple(operations_of(prepared.text, prepared.base, tokens)),
        frozenset(graphs),
        any_graph,
        uses_default,
        operations > 1,
        frozenset(nodes) if is_narrow else None,
        not keywords.isdisjoint(("DELETE", "WHERE")),
        frozenset(literals),
        any(masked_datatype(iri) != iri for iri in nodes),
    )


def _names_every_subject(tokens: Sequence[Token]) -> bool:
    """Whether it has only plain triples, with no path, filter or blank node, that each start at an IRI."""
    for index, (before, token) in enumerate(pairwise(tokens), 1):
        if index > 2 and tokens[index - 3].text == "GRAPH" and token.kind not in _TERMS:
            return False  # Such a pattern can match just because the graph exists.
        if token.kind == "variable":
            # Only a predicate or an object can directly follow a term.
            if not (before.kind in _TERMS or before.text in ("A", ",", ";")) or before.text.endswith("."):
                return False
        elif token.text.startswith("_:") or not (
            token.kind in (*_TERMS, "language") or token.text in _PLAIN_SYNTAX
        ):
            return False
    return tokens[0].text in _PLAIN_SYNTAX


def _check_word(token: Token) -> None:
    word = token.text
    if word.startswith("LOAD"):
        raise QueryError(NO_LOAD)
    # Oxigraph takes keywords that run together, and a graph that we missed would be taken for empty.
    if word not in _GRAPH_KEYWORDS and any(each in word for each in _GRAPH_KEYWORDS - {"DATA", "TO"}):
        raise QueryError(f"{word} is no keyword. Check the spaces.")
