"""The guard between a caller's SPARQL and the engines: limits, parameters, no network, plain errors."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import pyoxigraph as ox

from graphknow.errors import Invalid, LimitExceeded, QueryError, did_you_mean, shown
from graphknow.model import limits
from graphknow.model.iri import IRI, SYSTEM_GRAPHS, checked, resolve
from graphknow.model.terms import term_text
from graphknow.sparql.caches import CACHED_LENGTH
from graphknow.sparql.tokens import (
    NO_SERVICE,
    PREDECLARED,
    SAFE_NESTING,
    SAFE_OPERATORS,
    Names,
    Token,
    place,
    scan,
)

if TYPE_CHECKING:
    from graphknow.sparql.algebra import Query

SERVICE = re.compile("service", re.IGNORECASE | re.ASCII)
# In a template, an IRI that starts so stands for the parameter with that number.
PARAMETER = "urn:graphknow:parameter:"

# Whether the caller can read a triple that names the IRI.
IsKnown = Callable[[str], bool]

# A backslash could spell the others.
_GUARDED = re.compile(r"service|from|graph|\\|\ufeff")
_MIGHT_NEST = re.compile(r"[({[!]|<<")
_NOTHING: frozenset[str] = frozenset()
_COLLECTIONS = (list, tuple, set, frozenset)
_UPDATES = frozenset({"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"})
_FORMS = _UPDATES | {"SELECT", "ASK", "CONSTRUCT", "DESCRIBE"}
_CLAUSES = frozenset({"SELECT", "WHERE", "FROM", "BY", "HAVING", "LIMIT", "OFFSET", "VALUES"})
# A short name under its prefix, with a character that would have been encoded when it was written.
_SHORT_NAME = re.compile(r"(entity|type|agent|):(?![\w./-]*\Z|.*%[0-9A-Fa-f]{2})([^:]+)", re.ASCII)


class Gap(NamedTuple):
    """A stretch of the text that is replaced: by `pattern`, with a parameter's value in place of {}."""

    start: int
    end: int
    pattern: str
    parameter: str = ""
    role: str = "term"  # Or: graph, default graph, named graph, count, list, data.


class Prepared(NamedTuple):
    """SPARQL that is within the limits, with its parameters bound."""

    text: str
    # Its FROM and FROM NAMED. Both are None when it has no dataset clause.
    default_graphs: tuple[str, ...] | None
    named_graphs: tuple[str, ...] | None
    system_graphs: frozenset[str]
    # It might crash or hang the parser, so it runs in a worker process.
    risky: bool
    base: str | None
    # The caller's text, and the value for each gap in it.
    source: str
    gaps: tuple[Gap, ...]
    values: tuple[str, ...]
    # Its algebra, if the text was written from that.
    tree: Query | None = None

    def graphs(
        self, readable: frozenset[str], system: frozenset[str]
    ) -> tuple[frozenset[str], frozenset[str]]:
        """Its default and its named graphs. A system graph is a default one only through FROM."""
        if self.default_graphs is None or self.named_graphs is None:
            return readable, readable | system
        graphs = readable | system
        return graphs.intersection(self.default_graphs), graphs.intersection(self.named_graphs)

    def template(self) -> tuple[str, dict[ox.NamedNode, ox.NamedNode | ox.Literal]]:
        """The text with an IRI in place of each parameter that is one term, and the term for each IRI."""
        values, terms = list(self.values), {}
        for number, gap in enumerate(self.gaps):
            if gap.parameter and gap.role == "term":
                name = ox.NamedNode(f"{PARAMETER}{number}")
                (triple,) = ox.parse(f"{name} {name} {values[number]} .", ox.RdfFormat.N_TRIPLES)
                assert isinstance(triple.object, ox.NamedNode | ox.Literal)
                values[number], terms[name] = str(name), triple.object
        return _filled(self.source, self.gaps, values), terms

    def with_terms(self, terms: Mapping[tuple[int, int], str]) -> Prepared:
        """With other terms in these stretches of its text. A parameter stays one, which MINUS needs."""
        filled = {span: (Gap(*span, "{}"), term) for span, term in terms.items()}
        shift = 0
        for gap, value in zip(self.gaps, self.values, strict=True):
            if gap.parameter and gap.role == "term" and "{}" in gap.pattern:
                start = gap.start + shift + gap.pattern.index("{}")
                span = start, start + len(value)
                filled[span] = Gap(*span, "{}", gap.parameter), terms.get(span, value)
            shift += len(gap.pattern.replace("{}", value)) - (gap.end - gap.start)
        gaps, values = zip(*sorted(filled.values()), strict=True)
        text = _filled(self.text, gaps, values)
        return self._replace(text=text, source=self.text, gaps=gaps, values=values, tree=None)


class _Outline(NamedTuple):
    """What does not depend on the values of the parameters."""

    gaps: tuple[Gap, ...]
    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...]
    has_dataset: bool
    system_graphs: frozenset[str]
    is_update: bool
    risky: bool


def prepare(
    sparql: str,
    params: Mapping[str, object] | None = None,
    base: str | None = None,
    is_known: IsKnown | None = None,
) -> Prepared:
    """Checks a query and binds its parameters, each as a term: a value can never become syntax."""
    prepared, is_update = bind(sparql, params, base, is_known)
    if is_update:
        raise QueryError("this is a SPARQL Update, and query only reads. Run it with update.")
    if not prepared.risky:
        refuse_service(prepared)
    return prepared


def naming(iri: str) -> Prepared:
    """Asks whether any triple has the IRI, for `IsKnown`."""
    return prepare(f"ASK {{ {{ <{iri}> ?p ?o }} UNION {{ ?s <{iri}> ?o }} UNION {{ ?s ?p <{iri}> }} }}")


def plain(
    sparql: object, params: Mapping[str, object] | None = None, base: str | None = None
) -> Prepared | None:
    """A short query with no parameters, base or text that the guard acts on, not read token by token.

    It may be malformed, which `evaluate` finds out. Any but the smallest counts as risky.
    """
    if params or base is not None:
        return None
    if not isinstance(sparql, str) or len(sparql) > limits.QUERY_OPERATORS // 2:
        return None
    lower = sparql.lower()
    if _GUARDED.search(lower.replace("<urn:graphknow:", "<")):
        return None
    if lower.count("true") != sparql.count("true") or lower.count("false") != sparql.count("false"):
        return None
    nesting = len(_MIGHT_NEST.findall(sparql))
    if nesting > limits.QUERY_NESTING:
        return None
    # An operator comes with an operand.
    risky = nesting > SAFE_NESTING or len(sparql) > 2 * SAFE_OPERATORS
    return Prepared(sparql, None, None, _NOTHING, risky, None, sparql, (), ())


def bind(
    sparql: str,
    params: Mapping[str, object] | None,
    base: str | None,
    is_known: IsKnown | None = None,
    longest: int = limits.QUERY_LENGTH,
) -> tuple[Prepared, bool]:
    """A query or an update with its parameters bound, and whether it is an update."""
    if not isinstance(sparql, str):
        raise QueryError(f"expected SPARQL as text, not {shown(sparql)}.")
    if len(sparql) > longest:
        raise LimitExceeded(f"the query has over {longest:,} characters. Split it.")
    source = sparql.removeprefix("\ufeff")
    given = _by_name(params, is_known) if params else {}
    if base is not None:
        checked(base, "base")
    read = _cached_outline if len(source) <= CACHED_LENGTH else _outline
    outline = read(source, frozenset(given) if given else _NOTHING, base)
    default, named, system = outline.default_graphs, outline.named_graphs, outline.system_graphs
    values, size = [], 0
    for gap in outline.gaps:
        values.append(value := _value_text(given[gap.parameter], gap) if gap.parameter else "")
        if "<graph:" in value:
            system |= {graph for graph in SYSTEM_GRAPHS if f"<{graph}>" in value}
        if gap.role == "default graph":
            default += (value[1:-1],)
        elif gap.role == "named graph":
            named += (value[1:-1],)
        size += len(value)
        if size > limits.RECORD_BYTES:
            raise LimitExceeded(
                f"the parameters come to over {limits.RECORD_BYTES:,} characters. Pass fewer."
            )
    text = _filled(source, outline.gaps, values)
    froms, nameds = (default, named) if outline.has_dataset else (None, None)
    prepared = Prepared(text, froms, nameds, system, outline.risky, base, source, outline.gaps, tuple(values))
    return prepared, outline.is_update


def _filled(source: str, gaps: tuple[Gap, ...], values: Iterable[str]) -> str:
    text, position = "", 0
    for gap, value in zip(gaps, values, strict=True):
        text += source[position : gap.start] + gap.pattern.replace("{}", value)
        position = gap.end
    return text + source[position:]


def _by_name(params: Mapping[str, object], is_known: IsKnown | None) -> dict[str, object]:
    try:
        return {name.lstrip("?$"): _as_written(value, is_known) for name, value in params.items()}
    except AttributeError:
        raise QueryError(
            f'params: expected values by name, as {{"sku": "A-1"}}, not {shown(params)}.'
        ) from None


def _as_written(value: object, is_known: IsKnown | None, depth: int = 0) -> object:
    """IRI("entity:c++") is the short name c++, unless the store has that very IRI."""
    if not isinstance(value, IRI):
        is_list = isinstance(value, _COLLECTIONS) and depth < 2
        return [_as_written(item, is_known, depth + 1) for item in _members(value)] if is_list else value
    if name := _SHORT_NAME.fullmatch(value):
        namespace = PREDECLARED[name[1]]
        with suppress(Invalid):
            if is_known and is_known(verbatim := checked(namespace + name[2], "")):
                return verbatim
        with suppress(Invalid):
            return resolve(name[2], namespace, "")
    return IRI(PREDECLARED[""] + value[1:]) if value.startswith(":") else value


def _outline(text: str, parameters: frozenset[str], base: str | None) -> _Outline:
    tokens, risky = scan(text)
    names = Names(text, base)
    gaps: list[Gap] = []
    dataset: dict[str, list[str]] = {"FROM": [], "NAMED": []}
    system_graphs = set()
    clauses: dict[int, str] = {}
    projected: set[str] = set()
    form = ""
    has_dataset = False
    for index, token in enumerate(tokens):
        kind, word = token.kind, token.text
        if kind == "word":
            _check_word(text, token)
            form = form or (word if word in _FORMS else "")
            has_dataset = has_dataset or word == "FROM"
            if word in _CLAUSES:
                clauses[token.depth] = word
            elif word in ("TRUE", "FALSE") and not text.startswith(word.lower(), token.start):
                # Oxigraph takes these two keywords only in lower case.
                gaps.append(Gap(token.start, token.end, word.lower()))
        elif kind == "mark":
            if word in ("{", "}"):
                clauses.pop(token.depth + (word == "}"), None)
        elif kind == "variable":
            if word[1:] in parameters:
                gaps += _gaps_for(text, tokens, index, clauses, projected)
        elif iri := names.read(tokens, index):
            if iri in SYSTEM_GRAPHS:
                system_graphs.add(iri)
            before = tokens[index - 1].text if index else ""
            if before in dataset:
                dataset[before].append(iri)
            # In an update Oxigraph would read `MOVE graph:a` as `MOVE GRAPH :a`.
            if kind == "private" or (kind == "name" and form in _UPDATES and "\\" not in word):
                gaps.append(Gap(token.start, token.end, f"<{iri}>"))
    if unknown := parameters - {gap.parameter for gap in gaps}:
        name = min(unknown)
        variables = {token.text[1:] for token in tokens if token.kind == "variable"}
        raise QueryError(
            f"parameter {shown(name)}: the query has no such variable.{did_you_mean(name, variables)}"
        )
    return _Outline(
        tuple(gaps),
        tuple(dataset["FROM"]),
        tuple(dataset["NAMED"]),
        has_dataset,
        frozenset(system_graphs),
        form in _UPDATES,
        risky,
    )


_cached_outline = lru_cache(maxsize=512)(_outline)


def _check_word(text: str, token: Token) -> None:
    if "SERVICE" in token.text:
        raise QueryError(NO_SERVICE)
    # Oxigraph takes keywords that run together; a FROM that we missed would not narrow the dataset.
    if "FROM" in token.text and token.text != "FROM":
        raise QueryError(f"{place(text, token.start)}: {shown(token.text)} is no keyword. Check the spaces.")


def _gaps_for(
    text: str, tokens: list[Token], index: int, clauses: dict[int, str], projected: set[str]
) -> list[Gap]:
    """How the variable at `index` gives way to a value, where the grammar does not take a bare term."""
    token = tokens[index]
    name = token.text[1:]
    before = tokens[index - 1].text if index else ""
    call = tokens[index - 2] if index > 1 and before == "(" else token
    clause = clauses.get(token.depth)
    pattern, role = " {} ", "term"
    heads_values = clause == "VALUES" or (token.inside == "(" and clauses.get(token.depth - 1) == "VALUES")
    if token.is_data:
        role = "data"
    elif before == "AS" or heads_values:
        raise QueryError(
            f"{place(text, token.start)}: the query itself assigns ?{name}, so it cannot be a parameter. "
            "Rename one of them."
        )
    elif call.text == "BOUND":
        return [Gap(call.start, call.end, "COALESCE"), Gap(token.start, token.end, "true", name)]
    elif "IN" in (before, call.text):
        pattern, role = "({})" if before == "IN" else "{}", "list"
    elif before in ("LIMIT", "OFFSET"):
        role = "count"
    elif before in ("FROM", "NAMED", "GRAPH"):
        role = {"FROM": "default graph", "NAMED": "named graph", "GRAPH": "graph"}[before]
    elif clause == "SELECT":
        # An outer SELECT may not assign a name that an inner one gives it.
        pattern = f"({{}} AS ?{name}_{index})" if name in projected else f"({{}} AS ?{name})"
        projected.add(name)
    elif clause == "BY":
        pattern = "({})"
    return [Gap(token.start, token.end, pattern, name, role)]


def _value_text(value: object, gap: Gap) -> str:
    field, role = "parameter " + gap.parameter, gap.role
    try:
        if role == "data":
            return " ".join(_data_text(item, field) for item in _members(value))
        if role == "list":
            return _list_text(_members(value), field)
        if role == "count":
            if type(value) is not int or not 0 <= value < 2**63:
                raise QueryError(f"{field}: LIMIT and OFFSET take a whole number from 0, not {shown(value)}.")
            return str(value)
        if role != "term":
            return f"<{resolve(value.value if isinstance(value, ox.NamedNode) else value, 'graph:', field)}>"
        if value is None:
            raise QueryError(f"{field}: None is no value. Leave the parameter out to leave it unbound.")
        if isinstance(value, _COLLECTIONS):
            name = gap.parameter
            raise QueryError(f"{field}: a list fits only in IN (?{name}) and VALUES ?x {{ ?{name} }}.")
        return term_text(value, field)
    except Invalid as error:
        raise QueryError(error.cause) from None


def _members(value: object) -> list[object]:
    return list(value) if isinstance(value, _COLLECTIONS) else [value]


def _list_text(items: list[object], field: str) -> str:
    if len(items) > limits.QUERY_OPERATORS:
        raise LimitExceeded(
            f"{field}: IN takes up to {limits.QUERY_OPERATORS:,} values. Use VALUES for more."
        )
    return ", ".join(term_text(item, field) for item in items)


def _data_text(item: object, field: str, in_row: bool = False) -> str:
    if isinstance(item, list | tuple) and not in_row:
        return f"({' '.join(_data_text(cell, field, in_row=True) for cell in item)})"
    return "UNDEF" if item is None else term_text(item, field)


def respelled(text: str, keyword: re.Pattern[str]) -> str:
    """`text` with two letters of every `keyword` changed, at the same length, so that no two names meet.

    If that still parses, the keyword was only ever part of names, strings and comments.
    """
    folded = text.lower()
    for letters in map("".join, product("qjzkw", repeat=2)):
        if keyword.pattern[0] + letters + keyword.pattern[3:] not in folded:
            break
    else:
        raise QueryError(
            f"the text spells {keyword.pattern} in too many odd ways to be checked. Rename them."
        )

    def change(match: re.Match[str]) -> str:
        word = match[0]
        middle = (new.upper() if old.isupper() else new for old, new in zip(word[1:3], letters, strict=True))
        return word[0] + "".join(middle) + word[3:]

    return keyword.sub(change, text)


def refuse_service(prepared: Prepared) -> None:
    if "service" in prepared.text.lower():
        try:
            _parse(respelled(prepared.text, SERVICE), prepared.base)
        except (SyntaxError, UnicodeError) as error:
            raise QueryError(f"{pointed(prepared, error).cause} If it uses SERVICE: {NO_SERVICE}") from None


@lru_cache(maxsize=64)
def check_syntax(prepared: Prepared) -> None:
    """For a query that another parser is about to read. Oxigraph's knows all the rules."""
    refuse_service(prepared)
    try:
        _parse(prepared.text, prepared.base)
    except (SyntaxError, UnicodeError) as error:
        raise syntax_error(prepared, error) from None


def _parse(text: str, base: str | None) -> None:
    # Oxigraph has no call that only parses; a substitution that fits no variable stops it after that.
    with suppress(RuntimeError):
        unused = ox.Variable("v" + os.urandom(8).hex())
        ox.Store().query(text, base_iri=base, prefixes=PREDECLARED, substitutions={unused: ox.Literal("")})


def syntax_error(prepared: Prepared, error: Exception) -> QueryError:
    if not prepared.gaps:
        # It may have passed as `plain`, and the guard has the better words.
        try:
            prepare(prepared.source, base=prepared.base)
        except QueryError as worded:
            return worded
    return pointed(prepared, error)


def pointed(prepared: Prepared, error: Exception, start: int = 0, part: str | None = None) -> QueryError:
    """Oxigraph's complaint about the text, or its `part` from `start`, pointing into the caller's own."""
    from graphknow.sparql.mistakes import mistake, offset_in

    if (offset := offset_in(part or prepared.text, error)) is None:
        return QueryError(f"the SPARQL is malformed: {shown(str(error), 200)}.")
    if not prepared.source.strip():
        return QueryError("the query is empty. Write one such as SELECT * { ?s ?p ?o } LIMIT 10")
    # Among the tokens that it expected, Oxigraph lists the rules that were broken, as sentences.
    rules = re.findall(r"(?:expected |, )(?!one of)([A-Za-z]+(?: [A-Za-z*]+){2,})", str(error))
    cause = f"{'. '.join(rules)}." if rules else ""
    if part is None and not rules:
        offset, cause = mistake(prepared.text, offset, lambda text: _parse(text, prepared.base))
    offset += start
    fillings = [
        gap.pattern.replace("{}", value) for gap, value in zip(prepared.gaps, prepared.values, strict=True)
    ]
    for gap, filling in zip(prepared.gaps, fillings, strict=True):
        if offset > gap.start:
            offset = max(gap.start, offset - len(filling) + gap.end - gap.start)
    offset = min(offset, len(prepared.source))
    line_start = prepared.source.rfind("\n", 0, offset) + 1
    near = prepared.source[max(line_start, offset - 30) : offset + 20].partition("\n")[0].strip()
    if any(filling.startswith(' "') for filling in fillings):
        cause += " A parameter that stands for a property must be a graphknow.IRI."
    return QueryError(
        f"SPARQL syntax error at {place(prepared.source, offset)}, near {shown(near)}. {cause}".strip()
    )
