"""SPARQL's expressions as SQL. An error is NULL, whose logic is the same.

Where SPARQL leaves the answer open, it is Oxigraph's. Where those two differ, the query is declined.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import product

import pyoxigraph as ox

from graphknow.model.context import RDF, XSD
from graphknow.sparql import algebra as a
from graphknow.sparql.columns.kinds import (
    BOOLEAN,
    DATE,
    DECIMAL,
    DOUBLE,
    INSTANT,
    INTEGER,
    KINDS,
    NODE,
    NUMBERS,
    ODD,
    SCALE,
    STRING,
    TAGGED,
    TIMES,
    TYPED,
    classify,
)
from graphknow.sparql.columns.numbers import (
    ONE,
    ROOT,
    checked_number,
    floored,
    promoted,
    rounded,
    shortened,
    wider,
)
from graphknow.sparql.columns.sql import (
    Declined,
    Statement,
    Term,
    Terms,
    all_of,
    any_of,
    boolean,
    first_of,
    merged,
    same,
)
from graphknow.sparql.columns.texts import lexical, regex, tag_of, text_function, value_of

_CLOCK = {"YEAR": "year", "MONTH": "month", "DAY": "day", "HOURS": "hour", "MINUTES": "minute"}


def classify_or_decline(term: a.Constant) -> tuple[str, str]:
    kind, text = classify(term)
    if kind == ODD:
        raise Declined(f"the columns have no exact value for {text[:100]}")
    return kind, text


def constant(statement: Statement, term: a.Constant) -> Term:
    kind, text = classify_or_decline(term)
    return statement.constant(kind, KINDS[kind].read(text))


def truth(term: Term) -> str:
    """The effective boolean value."""
    if TAGGED in term.values:
        raise Declined("it takes the truth of a text with a language")
    tests = {BOOLEAN: "{}", STRING: "({} != '')", **dict.fromkeys(NUMBERS, "({} != 0)")}
    return first_of(tests[kind].format(sql) for kind, sql in term.values.items() if kind in tests)


class Expressions:
    """Compiles expressions over the terms of one relation. Its aggregates are among those."""

    def __init__(self, statement: Statement, terms: Terms, exists: Callable[[a.Group, Terms], str]) -> None:
        self._statement = statement
        self._terms = terms
        self._exists = exists

    def condition(self, expression: a.Expression) -> str:
        return truth(self.term(expression))

    def term(self, expression: a.Expression) -> Term:
        match expression:
            case ox.Variable():
                return self._terms.get(expression, Term())
            case a.Aggregate():
                if expression not in self._terms:
                    raise Declined("an aggregate stands where none may")
                return self._terms[expression]
            case a.Exists(pattern, negated):
                return boolean(f"({'NOT ' * negated}{self._exists(pattern, self._terms)})")
            case a.Call("+" | "-" | "*" | "/"):
                number = self._arithmetic(expression)
                return number if number.constant is not None else checked_number(number)
            case a.Call("FLOOR", (a.Call("/", (ox.Variable() as variable, ox.Literal() as width)),)) if (
                buckets := floored(self.term(variable), self.term(width))
            ):
                return buckets
            case a.Call("REGEX" | "REPLACE"):
                return regex(self._statement, expression, self.term(expression.arguments[0]))
            case a.Call(ox.NamedNode() as iri, (argument,)):
                return self._cast(iri.value, self.term(argument))
            case a.Call(function, arguments):
                return self._call(str(function), [self.term(argument) for argument in arguments])
        return constant(self._statement, expression)

    def _number(self, term: Term, kind: str, to: str) -> str:
        if (
            term.constant is not None
            and (kind, to) == (DECIMAL, DOUBLE)
            and abs(term.constant) < 2**53 * SCALE
        ):
            units, scale = term.constant, SCALE
            while units % 10 == 0 and scale > 1:
                units, scale = units // 10, scale // 10
            return self._statement.parameter(float(units) / scale, "DOUBLE")
        return promoted(term.values[kind], kind, to)

    def _arithmetic(self, expression: a.Expression) -> Term:
        if not (isinstance(expression, a.Call) and expression.function in ("+", "-", "*", "/")):
            return self.term(expression)
        operator, operands = str(expression.function), list(map(self._arithmetic, expression.arguments))
        if len(operands) == 1:
            (term,) = operands
            numbers = term.only(NUMBERS).values
            if operator == "-" and numbers and term.constant is not None:
                return self._statement.constant(next(iter(numbers)), -term.constant)
            return Term({kind: f"({operator}({sql}))" for kind, sql in numbers.items()})
        left, right = operands
        return merged(
            self._operation(operator, left, one, right, other)
            for one, other in product(left.only(NUMBERS).values, right.only(NUMBERS).values)
        )

    def _operation(self, operator: str, left: Term, one: str, right: Term, other: str) -> tuple[str, str]:
        kind, x, y = wider(one, other), left.values[one], right.values[other]
        if kind == DOUBLE or operator in "+-" or (kind, operator) == (INTEGER, "*"):
            return kind, f"({self._number(left, one, kind)} {operator} {self._number(right, other, kind)})"
        if operator == "*":
            return kind, f"({shortened(x)} * {shortened(y)})" if one == other else f"({x} * {y})"
        x = self._number(left, one, DECIMAL)
        if other == DECIMAL:
            x, y = f"({x} * {ROOT})", shortened(y)
        return DECIMAL, f"({x} // nullif({y}, 0))"

    def _comparison(self, operator: str, left: Term, right: Term) -> str:
        found = []
        for (one, x), (other, y) in product(left.values.items(), right.values.items()):
            kinds = {one, other}
            if kinds <= set(NUMBERS):
                to = wider(one, other)
                found.append(f"({self._number(left, one, to)} {operator} {self._number(right, other, to)})")
            elif kinds == set(TIMES) or (kinds == {BOOLEAN} and operator != "="):
                raise Declined(
                    "it orders booleans, or compares a time that has a zone with one that has none"
                )
            elif one != other:
                # Nothing is known of the values of an unknown datatype.
                if operator == "=" and (TYPED not in kinds or kinds & {NODE, TAGGED}):
                    found.append(f"CASE WHEN {left.has([one])} AND {right.has([other])} THEN false END")
            elif one == NODE and operator == "=":
                found.append(same(left.only([NODE]), right.only([NODE])))
            elif one in (NODE, TYPED):
                found.append(f"CASE WHEN {x} = {y} THEN {'=' in operator} END")
            elif one == TAGGED and operator != "=":
                found.append(f"CASE WHEN {tag_of(x)} = {tag_of(y)} THEN {x} {operator} {y} END")
            else:
                found.append(f"({x} {operator} {y})")
        return first_of(found)

    def _among(self, term: Term, members: list[Term]) -> str:
        if not members:
            return f"CASE WHEN {term.bound} THEN false END"
        kinds = {kind for each in (term, *members) for kind in each.values}
        if len(kinds) == 1 and TYPED not in kinds:
            (kind,) = kinds
            return f"({term.get(kind)} IN ({', '.join(member.get(kind) for member in members)}))"
        return any_of(self._comparison("=", term, member) for member in members)

    def _call(self, function: str, terms: list[Term]) -> Term:
        match function, terms:
            case "&&" | "||", _:
                return boolean((all_of if function == "&&" else any_of)(map(truth, terms)))
            case "!", [term]:
                return boolean(f"(NOT {truth(term)})")
            case "=" | "<" | ">" | "<=" | ">=", [left, right]:
                return boolean(self._comparison(function, left, right))
            case "!=", [left, right]:
                return boolean(f"(NOT {self._comparison('=', left, right)})")
            case "IN" | "NOT IN", [term, *members]:
                return boolean(f"({function.removesuffix('IN')}{self._among(term, members)})")
            case "BOUND", [term]:
                return Term({BOOLEAN: term.bound}, sure=True)
            case "SAMETERM", [left, right]:
                both = f"{left.bound} AND {right.bound}"
                return boolean(f"CASE WHEN {both} THEN coalesce({same(left, right)}, false) END")
            case "IF", [test, yes, no]:
                return Term(
                    {
                        kind: f"CASE {truth(test)} WHEN true THEN {yes.get(kind)} "
                        f"WHEN false THEN {no.get(kind)} END"
                        for kind in {**yes.values, **no.values}
                    }
                )
            case "COALESCE", _:
                return reduce(_or_else, terms, Term())
            case "ISIRI" | "ISBLANK", [term]:
                is_it = f"{'NOT ' * (function == 'ISIRI')}starts_with({term.get(NODE)}, '_')"
                return boolean(f"CASE WHEN {term.bound} THEN coalesce({is_it}, false) END")
            case "ISLITERAL" | "ISNUMERIC", [term]:
                kinds = NUMBERS if function == "ISNUMERIC" else [kind for kind in KINDS if kind != NODE]
                return boolean(f"CASE WHEN {term.bound} THEN {term.has(kinds)} END")
            case "STR", [term]:
                return merged((STRING, lexical(kind, x)) for kind, x in term.values.items())
            case "LANG", [term]:
                return merged(
                    (STRING, tag_of(x) if kind == TAGGED else f"CASE WHEN {x} IS NOT NULL THEN '' END")
                    for kind, x in term.values.items()
                    if kind != NODE
                )
            case "DATATYPE", [term]:
                known = "CASE WHEN {} IS NOT NULL THEN '{}' END"
                return merged(
                    (
                        NODE,
                        tag_of(x)
                        if kind == TYPED
                        else known.format(x, KINDS[kind].datatype or RDF + "langString"),
                    )
                    for kind, x in term.values.items()
                    if kind != NODE
                )
            case "ABS" | "CEIL" | "FLOOR" | "ROUND", [term]:
                return Term(
                    {kind: rounded(function, kind, x) for kind, x in term.only(NUMBERS).values.items()}
                )
            case _, [term] if function in _CLOCK:
                times = term.only(TIMES if function in ("HOURS", "MINUTES") else (*TIMES, DATE))
                return merged((INTEGER, f"{_CLOCK[function]}({x})") for x in times.values.values())
            case "SECONDS", [term]:
                times = term.only(TIMES)
                return merged(
                    (DECIMAL, f"(microsecond({x})::HUGEINT * {SCALE // 10**6})")
                    for x in times.values.values()
                )
            case "NOW", []:
                return self._statement.now
        return text_function(function, terms)

    def _cast(self, datatype: str, term: Term) -> Term:
        to = datatype.removeprefix(XSD) if datatype.startswith(XSD) else None
        if to == STRING:
            return self._call("STR", [term])
        if to not in (*NUMBERS, DATE, "dateTime"):
            raise Declined(f"it calls <{datatype}>")
        found: list[tuple[str, str]] = []
        target = INSTANT if to == "dateTime" else to
        for kind, x in term.values.items():
            if kind == STRING:
                found.append((target, value_of(target, x)))
            elif target not in NUMBERS:
                if KINDS[kind].datatype == datatype:
                    found.append((kind, x))
                elif kind in (*TIMES, DATE):
                    raise Declined("it casts between dates and times")
            elif kind == BOOLEAN:
                found.append((target, promoted(f"({x})::BIGINT", INTEGER, target)))
            elif kind in NUMBERS and wider(kind, target) == target:
                found.append((target, self._number(term, kind, target)))
            elif kind in NUMBERS and target == INTEGER:
                found.append(
                    (target, f"(trunc({x}))::BIGINT" if kind == DOUBLE else f"({x} // {ONE})::BIGINT")
                )
            elif kind == DOUBLE:
                raise Declined("it casts a double to a decimal")
        return merged(found)


def _or_else(first: Term, second: Term) -> Term:
    if first.sure or not first.values:
        return first if first.sure else Term(second.values, second.sure)
    values = {
        kind: f"CASE WHEN {first.bound} THEN {first.get(kind)} ELSE {second.get(kind)} END"
        for kind in {**first.values, **second.values}
    }
    return Term(values, second.sure)
