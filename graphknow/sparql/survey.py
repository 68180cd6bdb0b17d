"""What a query asks of the engines, read from its tokens. A point query has no time for a parser."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from graphknow.model.context import RDF, SAME_AS, XSD
from graphknow.sparql.caches import CACHED_LENGTH
from graphknow.sparql.tokens import PREDECLARED, Names, Token, scan

# Constants that no flag of a survey depends on. Queries that differ only in these have one skeleton.
_CONSTANT = re.compile(
    r'<(?!urn:graphknow:|graph:|http://www.w3.org/)[a-z]+:[^ <>"\n(&*]*>'
    r'|"[^"\n]*"|:(?:(?<=entity:)[\w-]+|(?<=\w:)[A-Za-z_]*+\d\w*)'
)
_NUMBER = re.compile(r" (?<!LIMIT )\d+")
_FRACTION = re.compile(r"[0-9]*\.[0-9]+")
_TERMS = frozenset({"variable", "iri", "name", "private", "string", "number"})
_EXACT_TYPES = (XSD + "integer", XSD + "decimal")
_BY_CLASS = ("SELECT * { [] a ", f"SELECT * {{ [] <{RDF}type> ")
_SKELETONS_KEPT = 2048
# A number of 18 digits still fits 64 bits after it has been doubled so often.
_SAFE_ADDITIONS = 3
# Oxigraph reads up to about this many rows sooner than a scan can start.
FEW_ROWS = 200


class Pattern(NamedTuple):
    """A triple pattern as written. A blank node counts as a variable."""

    subject: str
    predicate: str
    object: str
    # It stands outside OPTIONAL, MINUS and EXISTS.
    is_required: bool
    # The token that opens its branch of the outermost UNION, or 0.
    branch: int = 0


class Survey(NamedTuple):
    """The flags hold for every query with the same `skeleton`. The fields from `iris` on do not."""

    skeleton: str
    words: frozenset[str]
    # The predeclared ones that it may use. Oxigraph checks the IRI of each that it is given.
    prefixes: dict[str, str]
    # It multiplies, divides, or casts to an exact number.
    multiplies: bool
    # It may add up enough numbers to pass 64 bits, though each of them fits.
    adds_many: bool
    # It has a decimal, such as 0.15, as the object of a pattern.
    has_fraction: bool
    counts_expression: bool
    # It does something with the values of literals, other than join and return them.
    computes: bool
    # It has SUM, AVG or COUNT, other than of * or of DISTINCT values.
    totals: bool
    # A predicate is a variable or a negated set, or the query is a DESCRIBE.
    any_predicate: bool
    # A path has * or ?.
    has_empty_path: bool
    # A pattern reads the default graph.
    reads_default: bool
    # What follows each GRAPH: an IRI, or None for a variable.
    graphs: frozenset[str | None]
    nests_graphs: bool
    # An EXISTS stands in an inner group.
    nests_exists: bool
    # It joins a UNION of several patterns to others.
    joins_union: bool
    # It ends after a few rows, and can find them without a search.
    stops_early: bool
    iris: frozenset[str]
    # The subjects of all patterns, if each is an IRI.
    subjects: frozenset[str] | None
    # For each set of joined patterns without a constant subject: its patterns with a constant object, as
    # queries that are true if many triples match. None if such a set has no constant object either.
    anchors: tuple[tuple[str, ...], ...] | None
    # Where each IRI stands that names a node, unless that is beside owl:sameAs, which is about the name.
    nodes: tuple[tuple[int, int, str], ...]

    @property
    def needs_rare_class(self) -> bool:
        """Whether some joined patterns have no constant to start from but a class."""
        return any(all(probe.startswith(_BY_CLASS) for probe in probes) for probes in self.anchors or ())

    def names(self, *predicates: str) -> bool:
        return self.any_predicate or not self.iris.isdisjoint(predicates)


_by_skeleton: dict[str, Survey] = {}


def similar(text: str, base: str | None) -> Survey:
    """The survey of this query, or of an earlier one that differs only in constants."""
    if found := _by_skeleton.get(skeleton := _skeleton(text)):
        return found
    found = survey(text, base)
    if len(_by_skeleton) >= _SKELETONS_KEPT:
        _by_skeleton.clear()
    if len(text) <= CACHED_LENGTH:
        _by_skeleton[skeleton] = found
    return found


def _skeleton(text: str) -> str:
    if "'" in text or "\\" in text or '"""' in text:
        return text
    return _NUMBER.sub(" 0", _CONSTANT.sub("\0", text))


def survey(text: str, base: str | None) -> Survey:
    return (_cached if len(text) <= CACHED_LENGTH else _last_long)(text, base)


def _survey(text: str, base: str | None) -> Survey:
    return _Reading(text, base).survey()


_cached, _last_long = (lru_cache(maxsize=size)(_survey) for size in (512, 1))


def _is_variable(term: str) -> bool:
    return term.startswith(("?", "_:"))


class _Scope:
    """What stands between braces or square brackets, as far as it has been read."""

    def __init__(self, is_required: bool, in_graph: bool, subject: str = "") -> None:
        self.is_required, self.in_graph = is_required, in_graph
        self.subject, self.predicate = subject, ""
        self.expects = "predicate" if subject else "subject"
        # A template and a subquery have none of their own.
        self.has_patterns = True
        self.branch = 0


class _Reading:
    """One pass over the tokens. It takes the grammar on trust: Oxigraph reports what is malformed."""

    def __init__(self, text: str, base: str | None) -> None:
        self._text = text
        self._tokens = scan(text, limited=False).tokens
        names = Names(text, base)
        self._iris = [names.read(self._tokens, index) for index in range(len(self._tokens))]
        self._scopes: list[_Scope] = []
        self._patterns: list[Pattern] = []
        self._in_predicates: set[int] = set()
        self._graphs: set[str | None] = set()
        self._multiplies = self._computes = self._any_predicate = False
        self._reads_default = self._nests_graphs = self._nests_exists = False

    def _word(self, index: int) -> str:
        return self._tokens[index].text if 0 <= index < len(self._tokens) else ""

    def survey(self) -> Survey:
        index = 0
        while index < len(self._tokens):
            index = self._read(index)
        tokens, patterns = self._tokens, self._patterns
        words = frozenset(token.text for token in tokens if token.kind == "word")
        # Oxigraph takes keywords that run together.
        if any("GRAPH" in word for word in words - {"GRAPH"}):
            self._graphs.add(None)
            self._nests_graphs = self._reads_default = True
        objects = [pattern.object for pattern in patterns]
        subjects = [pattern.subject for pattern in patterns]
        has_subjects = all(each[0] == "<" for each in subjects) and not self._has_paths()
        describes = "DESCRIBE" in words
        additions = sum(t.text in ("+", "-") and t.inside == "(" and not t.is_data for t in tokens)
        return Survey(
            skeleton=_skeleton(self._text),
            words=words,
            prefixes={name: iri for name, iri in PREDECLARED.items() if name + ":" in self._text},
            multiplies=self._multiplies,
            adds_many=additions > _SAFE_ADDITIONS or not words.isdisjoint(("SUM", "AVG")),
            has_fraction=any(_FRACTION.fullmatch(each.lstrip("+-")) or "decimal" in each for each in objects),
            counts_expression=any(
                token.text == "COUNT" and self._word(index + 3 + (self._word(index + 2) == "DISTINCT")) != ")"
                for index, token in enumerate(tokens)
            ),
            computes=self._computes or "ORDER" in words or any(map(_is_number_or_typed, objects)),
            totals=any(
                token.text in ("SUM", "AVG", "COUNT") and self._word(index + 2) not in ("*", "DISTINCT")
                for index, token in enumerate(tokens)
            ),
            any_predicate=self._any_predicate or describes,
            has_empty_path=any(self._word(index) in ("*", "?") for index in self._in_predicates),
            reads_default=self._reads_default or describes,
            graphs=frozenset(self._graphs),
            nests_graphs=self._nests_graphs,
            nests_exists=self._nests_exists,
            joins_union="UNION" in words and len(patterns) > sum(t.text == "UNION" for t in tokens) + 2,
            stops_early=self._stops_early(words),
            iris=frozenset(filter(None, self._iris)) | ({RDF + "type"} if "A" in words else set()),
            subjects=frozenset(each[1:-1] for each in subjects) if has_subjects and not describes else None,
            anchors=self._anchors(),
            nodes=tuple(self._nodes()),
        )

    def _nodes(self) -> Iterator[tuple[int, int, str]]:
        for index, (token, iri) in enumerate(zip(self._tokens, self._iris, strict=True)):
            if (
                iri
                and index not in self._in_predicates
                and self._word(index - 1) not in ("FROM", "NAMED", "GRAPH", "^^")
                and SAME_AS not in self._iris[max(index - 1, 0) : index + 2]
            ):
                yield token.start, token.end, iri

    def _has_paths(self) -> bool:
        return any(" " in pattern.predicate or pattern.predicate[0] == "(" for pattern in self._patterns)

    def _read(self, index: int) -> int:
        """Takes in what starts at `index`, and gives the index after it."""
        token, before = self._tokens[index], self._word(index - 1)
        word, scope = token.text, self._scopes[-1] if self._scopes else None
        if token.is_data:
            self._computes |= word == "^^"
        elif word == "{":
            self._open_group(index, scope)
        elif word == "}" or (word == "]" and scope and scope.has_patterns):
            del self._scopes[-1:]
        elif token.inside == "(":
            self._computes = True
            self._multiplies |= word == "/" or (word == "*" and self._word(index + 1) != ")")
            self._multiplies |= self._iris[index] in _EXACT_TYPES and self._word(index + 1) == "("
        elif before == "GRAPH":
            self._graphs.add(self._iris[index])
        elif scope and scope.has_patterns:
            return self._read_in_pattern(index, scope)
        return index + 1

    def _open_group(self, index: int, outer: _Scope | None) -> None:
        keyword, is_graph = self._word(index - 1), self._word(index - 2) == "GRAPH"
        in_graph = bool(outer and outer.in_graph)
        self._nests_graphs |= is_graph and in_graph
        self._nests_exists |= keyword == "EXISTS" and len(self._scopes) > 1
        is_required = keyword not in ("OPTIONAL", "MINUS", "EXISTS") and (not outer or outer.is_required)
        self._scopes.append(_Scope(is_required, in_graph or is_graph))
        if outer:
            outer.expects = "subject"
            is_branch = "UNION" in (keyword, self._word(self._end_of_braces(index)))
            self._scopes[-1].branch = outer.branch or index * is_branch
        self._scopes[-1].has_patterns = keyword != "CONSTRUCT"

    def _read_in_pattern(self, index: int, scope: _Scope) -> int:
        token, before = self._tokens[index], self._word(index - 1)
        word, is_term = token.text, token.kind in _TERMS or token.text in ("A", "TRUE", "FALSE")
        if word in (".", ";", ","):
            scope.expects = {".": "subject", ";": "predicate", ",": "object"}[word]
        elif token.kind == "word" and not is_term:
            scope.expects, scope.has_patterns = "subject", word != "SELECT"
            # What follows these is no pattern.
            opener = {"FILTER": ("(", "{"), "BIND": ("(",), "VALUES": ("{",)}.get(word)
            while opener and self._word(index + 1) not in (*opener, ""):
                index += 1
            return index + 1 + (opener is not None and self._word(index + 1) == "(")
        elif scope.expects == "predicate":
            return self._read_predicate(index, scope)
        elif word in ("(", "<<"):
            # A list or a triple term can stand for any patterns.
            self._take(node := f"_:{index}", scope)
            self._patterns.append(Pattern(node, "?any", node, scope.is_required))
            self._any_predicate = self._computes = True
            self._reads_default |= not scope.in_graph
            while self._word(index + 1) and self._tokens[index + 1].depth > token.depth:
                index += 1
            return index + 2
        elif is_term:
            end = index + 1 + 2 * (self._word(index + 1) == "^^") + self._word(index + 1).startswith("@")
            sign = before if token.kind == "number" and before in ("+", "-") else ""
            self._take(sign + self._written(index, end), scope)
            return end
        elif word == "[":
            self._take(node := f"_:{index}", scope)
            self._scopes.append(_Scope(scope.is_required, scope.in_graph, node))
            self._scopes[-1].branch = scope.branch
        return index + 1

    def _read_predicate(self, index: int, scope: _Scope) -> int:
        start, depth, needs_step = index, self._tokens[index].depth, True
        while index < len(self._tokens):
            token = self._tokens[index]
            is_sign = token.text == "+" and self._text[token.end : token.end + 1].isdigit()
            if token.depth > depth or token.text == ")" or (token.text in "*+?" and not is_sign):
                needs_step = False
            elif token.text in "/|^!":
                needs_step = True
            elif needs_step:
                needs_step = False
            else:
                break
            self._any_predicate |= token.kind == "variable" or token.text == "!"
            index += 1
        self._in_predicates.update(range(start, index))
        scope.predicate, scope.expects = self._written(start, index), "object"
        return index

    def _written(self, start: int, end: int) -> str:
        """The tokens as text that needs no prologue."""
        return " ".join(
            f"<{iri}>" if iri else "?" + token.text[1:] if token.kind == "variable" else self._source(token)
            for token, iri in zip(self._tokens[start:end], self._iris[start:end], strict=True)
        ).replace('" @', '"@')

    def _source(self, token: Token) -> str:
        return self._text[token.start : token.end]

    def _take(self, term: str, scope: _Scope) -> None:
        if scope.expects == "subject":
            scope.subject, scope.expects = term, "predicate"
        elif scope.expects == "object":
            self._patterns.append(
                Pattern(scope.subject, scope.predicate, term, scope.is_required, scope.branch)
            )
            self._reads_default |= not scope.in_graph
            scope.expects = "subject"

    def _stops_early(self, words: frozenset[str]) -> bool:
        if self._computes or not words <= {"PREFIX", "BASE", "SELECT", "ASK", "WHERE", "LIMIT", "A", "FROM"}:
            return False
        last = self._word(len(self._tokens) - 1)
        is_short = "ASK" in words or (last.isdigit() and len(last) < 9 and int(last) <= 5 * FEW_ROWS)
        return is_short and sum(not _is_variable(pattern.object) for pattern in self._patterns) <= 1

    def _end_of_braces(self, index: int) -> int:
        """The index after the first closing brace from here on that is not nested deeper."""
        depth, tokens = self._tokens[index].depth, self._tokens
        closing = (
            at for at in range(index, len(tokens)) if tokens[at].text == "}" and tokens[at].depth <= depth
        )
        return next(closing, len(tokens) - 1) + 1

    def _listed(self) -> Iterator[tuple[str, str]]:
        """The variables that VALUES or BIND gives constants, each with a VALUES that does so."""
        values = ""
        for index, token in enumerate(self._tokens):
            if token.text == "VALUES":
                values = self._written(index, self._end_of_braces(index))
            elif token.text == "{":
                values = ""
            elif token.kind == "variable":
                name = "?" + token.text[1:]
                if values:
                    yield name, values
                elif self._word(index - 1) == "AS" and (iri := self._iris[index - 2]):
                    yield name, f"VALUES {name} {{ <{iri}> }}"

    def _anchors(self) -> tuple[tuple[str, ...], ...] | None:
        listed, anchors = dict(self._listed()), []
        for joined in _joined(self._patterns):
            required = [pattern for pattern in joined if pattern.is_required] or joined
            # A constant in one branch of a UNION is no help to another.
            for branch in sorted({pattern.branch for pattern in required} - {0}) or [0]:
                patterns = [pattern for pattern in required if pattern.branch in (0, branch)]
                if all(_is_variable(each.subject) and each.subject not in listed for each in patterns):
                    anchors.append(
                        tuple(
                            f"SELECT * {{ {listed.get(value, '')}[] {predicate} {value} }} "
                            f"OFFSET {FEW_ROWS} LIMIT 1"
                            for _, predicate, value, *_ in patterns
                            if not _is_variable(value) or value in listed
                        )
                    )
        return tuple(anchors) if all(anchors) else None


def _is_number_or_typed(term: str) -> bool:
    return term[0] in "0123456789+-." or " ^^ <" in term


def _joined(patterns: list[Pattern]) -> list[list[Pattern]]:
    """The patterns in sets that share no variable with each other."""
    sets: list[tuple[set[str], list[Pattern]]] = []
    for pattern in patterns:
        variables, joined = set(filter(_is_variable, (pattern.subject, pattern.object))), [pattern]
        for other in [each for each in sets if not variables.isdisjoint(each[0])]:
            sets.remove(other)
            variables, joined = variables | other[0], other[1] + joined
        sets.append((variables, joined))
    return [joined for _, joined in sets]
