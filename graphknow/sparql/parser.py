"""Query text to algebra, with rdflib's grammar.

rdflib's own translation to an algebra is not used: it loses filters and moves them between scopes.
"""

from __future__ import annotations

import importlib.util
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count
from types import SimpleNamespace
from typing import Any

import pyoxigraph as ox

from graphknow.model.context import FIELD, PREFIXES, RDF, XSD
from graphknow.sparql import algebra as a
from graphknow.sparql.caches import CACHED_LENGTH

_STRING = "|".join(
    [rf"{q * 3}(?:{q}{{0,2}}(?:[^{q}\\]|\\.))*+{q * 3}" for q in "'\""]
    + [rf"{q}(?:[^{q}\\\n\r]|\\.)*+{q}" for q in "'\""]
)
_COMMENT = re.compile(rf"({_STRING}|<[^<>\"{{}}|^`\0- ]*>|\\.)|#[^\n\r]*")
# The alternatives without a name only keep the others from matching inside them.
_CONSTANT = re.compile(
    r"(?:\^\^|(?i:PREFIX)\s[^<]*)<[^<>]*>|<(?P<iri>[a-z]+:[\w:/#%.~-]*)>|(?<=[\s({])entity:(?P<name>\w[\w-]*+)(?![.:%\\])"
    rf'|"(?P<string>[^"\\\n\r]+)"(?!\s*[@^])|{_COMMENT.pattern}'
)
_STAND_IN = "graphknow-constant-"
_STAND_INS = {"iri": "<x:{}>", "name": "entity:{}", "string": '"{}"'}
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|(.))")
_ESCAPED = dict(zip("tbnrf\"'\\", "\t\b\n\r\f\"'\\", strict=True))
_NIL = ox.NamedNode(RDF + "nil")
_NUMBERS = {ox.NamedNode(XSD + name) for name in ("integer", "decimal", "double")}
_UNARY = {"UnaryNot": "!", "UnaryPlus": "+", "UnaryMinus": "-"}
_SYNONYMS = {"URI": "IRI", "ISURI": "ISIRI"}

# pyparsing is not thread-safe.
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Unparsed(Exception):
    """The text is malformed, nested too deeply, or beyond SPARQL 1.1. Oxigraph has the last word on it."""


def parse(text: str, base: str | None = None) -> a.Query:
    """The algebra of a query, with the vocabulary's prefixes declared. Only its grammar is checked."""
    found = (
        _parse(text, base) if len(text) > CACHED_LENGTH else _like_before(text, base) or _cached(text, base)
    )
    if isinstance(found, str):
        raise Unparsed(found)
    return found


def _like_before(text: str, base: str | None) -> a.Query | None:
    """Parsing takes milliseconds, so queries that differ only in names and strings share it.

    None if a constant stands where the algebra keeps no term for it, as a datatype or a separator does.
    """
    constants: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        if not match.lastgroup:
            return match[0]
        constants.append(match[match.lastgroup])
        return _STAND_INS[match.lastgroup].format(f"{_STAND_IN}{len(constants) - 1}")

    def restored(node: object) -> object:
        if not isinstance(node, ox.NamedNode | ox.Literal) or _STAND_IN not in node.value:
            return node
        head, _, number = node.value.removeprefix("x:").partition(_STAND_IN)
        missing.discard(int(number))
        return type(node)(head + constants[int(number)])

    shape = _CONSTANT.sub(stand_in, text)
    if _STAND_IN in text or isinstance(tree := _cached(shape, base), str):
        return None
    missing = set(range(len(constants)))
    with suppress(ValueError, RecursionError):
        query = a.transform(tree, restored)
        return None if missing else query
    return None


def _parse(text: str, base: str | None) -> a.Query | str:
    from pyparsing import ParseBaseException

    try:
        bare = _COMMENT.sub(lambda match: match[1] or " ", text)
        with _lock:
            prologue, tree = _grammar().parse_string(bare, parse_all=True)
        return _Translation(prologue, base).query(tree)
    except RecursionError:
        return "it is nested too deeply"
    except (ParseBaseException, ValueError, LookupError, SyntaxError):
        return "it is not SPARQL 1.1"


_cached = lru_cache(maxsize=512)(_parse)


class _Reference(str):
    """An IRI as written, which may be relative."""


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda m: _ESCAPED[m[3]] if m[3] else chr(int(m[1] or m[2], 16)), text)


def _string(tokens: Any) -> ox.Literal:
    quotes = 3 if tokens[0].startswith(("'''", '"""')) else 1
    return ox.Literal(_unescaped(tokens[0][quotes:-quotes]))


def _number(text: str | bool, datatype: ox.NamedNode | None = None) -> ox.Literal:
    return ox.Literal(text, datatype=datatype)


@cache
def _grammar() -> Any:
    """A copy of rdflib's grammar, mended. pySHACL and the user's program keep the original."""
    from pyparsing import Optional, Regex, Suppress, ZeroOrMore

    spec: Any = importlib.util.find_spec("rdflib.plugins.sparql.parser")
    g: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(g)
    # rdflib's terms would respell numbers.
    g.rdflib = SimpleNamespace(
        Literal=_number,
        URIRef=_Reference,
        BNode=lambda label=None: ox.BlankNode(label),
        term=SimpleNamespace(Variable=ox.Variable),
        RDF=SimpleNamespace(**{name: ox.NamedNode(RDF + name) for name in ("type", "first", "rest", "nil")}),
        XSD=SimpleNamespace(**{each.value.removeprefix(XSD): each for each in _NUMBERS}),
    )
    for kind in ("INTEGER", "DECIMAL", "DOUBLE"):
        for name, sign in (("POSITIVE", "+"), ("NEGATIVE", "-")):
            signed = getattr(g, f"{kind}_{name}")
            signed.set_parse_action(lambda _, __, t, sign=sign: _number(sign + t[0].value, t[0].datatype))
    # It lacks some escapes, drops the IRI of !^iri, and recurses once for each triple.
    g.String.exprs = [Regex(_STRING).set_parse_action(_string)]
    g.PathOneInPropertySet.exprs[-1].expr = "^" + g.Param("part", g.iri | g.A)
    triples = g.ParamList("triples", g.TriplesSameSubjectPath)
    g.TriplesBlock <<= triples + ZeroOrMore(Suppress(".") + triples) + Optional(Suppress("."))
    # Trying sixty functions before a variable, and a comment before each token, took most of the time.
    g.PrimaryExpression.exprs[:0] = [g.Var, g.RDFLiteral, g.NumericLiteral]
    for element in g.Query.visit_all():
        element.ignoreExprs = []
    return g.Query.parse_with_tabs()


class _Translation:
    """From rdflib's parse tree, whose nodes have a `name` and give None for a part that is missing."""

    def __init__(self, prologue: Any, base: str | None) -> None:
        self._base = base
        self._prefixes = {"": FIELD, **PREFIXES}
        self._blank_nodes: dict[ox.BlankNode, ox.BlankNode] = {}
        self._labels = (ox.BlankNode(f"b{number}") for number in count())
        for declaration in prologue:
            iri = self._resolved(declaration.iri).value
            if declaration.name == "Base":
                self._base = iri
            else:
                self._prefixes[declaration.prefix or ""] = iri

    def query(self, tree: Any) -> a.Query:
        form = tree.name.removesuffix("Query").upper()
        select = self._select(tree)
        template: tuple[Any, ...] = tuple(self._triples(tree.template))
        if tree.where is not None and tree.where.name == "FakeGroupGraphPatten":
            template = select.where.parts
        clauses = tree.datasetClause or ()
        return a.Query(
            form,
            select,
            tuple(self._term(clause.default) for clause in clauses if "default" in clause),
            tuple(self._term(clause.named) for clause in clauses if "named" in clause),
            template,
            tuple(map(self._term, tree.var or ())),
            self._base,
        )

    def _select(self, tree: Any) -> a.Select:
        bounds = tree.limitoffset or {}
        return a.Select(
            a.Group(()) if tree.where is None else self._group(tree.where),
            tree.projection
            and tuple(each.var or a.Bind(self._expression(each.expr), each.evar) for each in tree.projection),
            tree.modifier,
            tuple(map(self._key, tree.groupby.condition if tree.groupby else ())),
            tuple(map(self._expression, tree.having.condition if tree.having else ())),
            tuple(
                a.Order(self._expression(each.expr), each.order == "DESC")
                for each in (tree.orderby.condition if tree.orderby else ())
            ),
            int(bounds["limit"].value) if "limit" in bounds else None,
            int(bounds["offset"].value) if "offset" in bounds else 0,
            None if tree.valuesClause is None else self._values(tree.valuesClause),
        )

    def _key(self, tree: Any) -> a.Expression | a.Bind:
        if getattr(tree, "name", None) != "GroupAs":
            return self._expression(tree)
        return a.Bind(self._expression(tree.expr), tree.var) if tree.var else self._expression(tree.expr)

    def _group(self, tree: Any) -> a.Group:
        if tree.name == "SubSelect":
            return a.Group((self._select(tree),))
        parts: list[a.Part] = []
        for part in tree.part or ():
            parts += self._triples(part.triples) if part.name == "TriplesBlock" else [self._part(part)]
        return a.Group(tuple(parts))

    def _part(self, tree: Any) -> a.Part:
        match tree.name:
            case "GroupOrUnionGraphPattern":
                branches = tuple(map(self._group, tree.graph))
                return a.Union(branches) if len(branches) > 1 else branches[0]
            case "OptionalGraphPattern":
                return a.Optional(self._group(tree.graph))
            case "MinusGraphPattern":
                return a.Minus(self._group(tree.graph))
            case "GraphGraphPattern":
                return a.Graph(self._term(tree.term), self._group(tree.graph))
            case "ServiceGraphPattern":
                return a.Service(self._term(tree.term), self._group(tree.graph), bool(tree.silent))
            case "Filter":
                return a.Filter(self._expression(tree.expr))
            case "Bind":
                return a.Bind(self._expression(tree.expr), tree.var)
        return self._values(tree)

    def _values(self, tree: Any) -> a.Values:
        variables = tuple(tree.var or ())
        rows = []
        for row in tree.value or ():
            cells = list(row) if type(row).__name__ == "ParseResults" else [row]
            if not variables and cells == [_NIL]:
                cells = []
            if len(cells) != len(variables):
                raise ValueError("a row of VALUES has the wrong length")
            rows.append(tuple(None if type(cell) is str else self._term(cell) for cell in cells))
        return a.Values(variables, tuple(rows))

    def _triples(self, blocks: Any) -> Iterator[a.Triple]:
        for block in blocks or ():
            for subject, verb, object_ in zip(*[iter(block)] * 3, strict=True):
                yield a.Triple(self._term(subject), self._path(verb), self._term(object_))

    def _path(self, tree: Any) -> Any:
        match getattr(tree, "name", None):
            case "PathAlternative" | "PathSequence" as name:
                parts = tuple(map(self._path, tree.part))
                return a.Path("/" if name == "PathSequence" else "|", parts) if len(parts) > 1 else parts[0]
            case "PathElt":
                return a.Path(tree.mod, (self._path(tree.part),)) if tree.mod else self._path(tree.part)
            case "PathEltOrInverse" | "InversePath":
                return a.Path("^", (self._path(tree.part),))
            case "PathNegatedPropertySet":
                return a.Path("!", tuple(map(self._path, tree.part or ())))
        return self._term(tree)

    def _expression(self, tree: Any) -> a.Expression:
        name = getattr(tree, "name", "")
        if name.endswith("Expression"):
            return self._operation(tree)
        if name in _UNARY:
            return a.Call(_UNARY[name], (self._expression(tree.expr),))
        if name.startswith("Aggregate_"):
            function = name.removeprefix("Aggregate_").replace("Group", "Group_").upper()
            argument = None if type(tree.vars) is str else self._expression(tree.vars)
            return a.Aggregate(
                function, argument, bool(tree.distinct), tree.separator and tree.separator.value
            )
        if name.endswith("EXISTS"):
            return a.Exists(self._group(tree.graph), name == "Builtin_NOTEXISTS")
        if name.startswith("Builtin_"):
            function = name.removeprefix("Builtin_").upper()
            arguments = self._list(tree.arg) if function in ("CONCAT", "COALESCE") else None
            if arguments is None:
                arguments = tuple(map(self._expression, tree.values()))
            return a.Call(_SYNONYMS.get(function, function), arguments)
        if name == "Function" and not tree.distinct:
            return a.Call(self._term(tree.iri), tuple(map(self._expression, tree.expr or ())))
        term: a.Expression = self._term(tree)
        return term

    def _operation(self, tree: Any) -> a.Expression:
        left = self._expression(tree.expr)
        if tree.other is None:
            return left
        if tree.name.startswith("Conditional"):
            return a.Call("||" if "Or" in tree.name else "&&", (left, *self._list(tree.other)))
        if tree.op in ("IN", "NOT IN"):
            return a.Call(tree.op, (left, *self._list(tree.other)))
        if tree.name == "RelationalExpression":
            return a.Call(tree.op, (left, self._expression(tree.other)))
        for operator, right in zip(tree.op, tree.other, strict=True):
            left = a.Call(operator, (left, self._expression(right)))
        return left

    def _list(self, trees: Any) -> tuple[a.Expression, ...]:
        return () if trees == _NIL else tuple(map(self._expression, trees))

    def _term(self, tree: Any) -> Any:
        if isinstance(tree, ox.Variable | ox.NamedNode | ox.Literal):
            return tree
        if isinstance(tree, ox.BlankNode):
            return self._blank_nodes.get(tree) or self._blank_nodes.setdefault(tree, next(self._labels))
        if isinstance(tree, _Reference):
            return self._resolved(tree)
        if tree.name == "pname":
            return ox.NamedNode(self._prefixes[tree.prefix or ""] + (tree.localname or "").replace("\\", ""))
        if tree.name != "literal":
            raise ValueError(f"{tree.name} is not SPARQL 1.1")
        datatype = None if tree.datatype is None else self._term(tree.datatype)
        return ox.Literal(tree.string.value, language=tree.lang, datatype=datatype)

    def _resolved(self, reference: str) -> Any:
        if self._base is None:
            return ox.NamedNode(reference)
        (triple,) = ox.parse(f"<{reference}> a 0 .", ox.RdfFormat.TURTLE, base_iri=self._base)
        return triple.subject
