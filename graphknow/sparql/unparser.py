"""The algebra as SPARQL text, with every IRI in full. `parser.parse` gives the same tree back."""

from __future__ import annotations

from collections.abc import Iterable

import pyoxigraph as ox

from graphknow.sparql import algebra as a
from graphknow.sparql.guard import Prepared
from graphknow.sparql.literals import NO_COLUMN

_OPERATORS = frozenset({"||", "&&", "+", "-", "*", "/", "=", "!=", "<", ">", "<=", ">=", "!"})


def write(query: a.Query) -> str:
    select, head = query.select, query.form
    words = [f"BASE <{query.base}>" if query.base else ""]
    if head == "SELECT":
        words.append(_projection(select))
    elif head == "CONSTRUCT":
        words.append("CONSTRUCT " + group_text(a.Group(query.template)))
    else:
        words += [head, " ".join(map(str, query.described)) or "*" * (head == "DESCRIBE")]
    words += [f"FROM {graph}" for graph in query.default_graphs]
    words += [f"FROM NAMED {graph}" for graph in query.named_graphs]
    return _joined([*words, _body(select)])


def prepared(query: a.Query, like: Prepared | None = None) -> Prepared:
    """The query, ready to ask. It reads the graphs that `like` does, or else all."""
    text = write(query)
    like = like or Prepared("", None, None, frozenset(), False, None, "", (), ())
    return like._replace(text=text, source=text, gaps=(), values=(), tree=query)


def group_text(group: a.Group) -> str:
    return _joined(["{", *map(_part, group.parts), "}"])


def _joined(words: Iterable[str]) -> str:
    return " ".join(filter(None, words))


def _projection(select: a.Select) -> str:
    columns = "*" if select.projection is None else _joined(map(_key, select.projection)) or "?" + NO_COLUMN
    return _joined(["SELECT", select.modifier or "", columns])


def _body(select: a.Select) -> str:
    clauses = {
        "GROUP BY": map(_key, select.group_by),
        "HAVING": (f"({_expression(each)})" for each in select.having),
        "ORDER BY": (
            f"{'DESC' if each.descending else 'ASC'}({_expression(each.expression)})"
            for each in select.order_by
        ),
        "LIMIT": [] if select.limit is None else [str(select.limit)],
        "OFFSET": [str(select.offset)] if select.offset else [],
    }
    modifiers = (f"{keyword} {text}" for keyword, words in clauses.items() if (text := _joined(words)))
    return _joined(
        ["WHERE", group_text(select.where), *modifiers, _part(select.values) if select.values else ""]
    )


def _key(key: a.Expression | a.Bind) -> str:
    if isinstance(key, a.Bind):
        return f"({_expression(key.expression)} AS {key.variable})"
    return str(key) if isinstance(key, ox.Variable) else f"({_expression(key)})"


def _part(part: a.Part) -> str:
    match part:
        case a.Triple(subject, predicate, value):
            return f"{subject} {_path(predicate)} {value} ."
        case a.Group():
            return group_text(part)
        case a.Optional(pattern):
            return "OPTIONAL " + group_text(pattern)
        case a.Minus(pattern):
            return "MINUS " + group_text(pattern)
        case a.Union(branches):
            return " UNION ".join(map(group_text, branches))
        case a.Graph(name, pattern):
            return f"GRAPH {name} {group_text(pattern)}"
        case a.Service(name, pattern, silent):
            return f"SERVICE {'SILENT ' * silent}{name} {group_text(pattern)}"
        case a.Filter(condition):
            return f"FILTER({_expression(condition)})"
        case a.Bind():
            return "BIND" + _key(part)
        case a.Values(variables, rows):
            cells = (_joined("UNDEF" if cell is None else str(cell) for cell in row) for row in rows)
            return f"VALUES ({_joined(map(str, variables))}) {{ {_joined(f'({row})' for row in cells)} }}"
        case a.Select():
            return f"{_projection(part)} {_body(part)}"


def _path(path: a.Path | ox.NamedNode | ox.Variable) -> str:
    if not isinstance(path, a.Path):
        return str(path)
    if path.operator == "!":
        return f"!({'|'.join(map(_path, path.parts))})"
    parts = [f"({_path(part)})" if isinstance(part, a.Path) else str(part) for part in path.parts]
    if path.operator in "/|":
        return path.operator.join(parts)
    return "^" + parts[0] if path.operator == "^" else parts[0] + path.operator


def _expression(expression: a.Expression) -> str:
    match expression:
        case a.Exists(pattern, negated):
            return f"{'NOT ' * negated}EXISTS {group_text(pattern)}"
        case a.Aggregate(function, argument, distinct, separator):
            inner = "DISTINCT " * distinct + ("*" if argument is None else _expression(argument))
            return f"{function}({inner}{'' if separator is None else f'; SEPARATOR={ox.Literal(separator)}'})"
        case a.Call("IN" | "NOT IN" as operator, (value, *members)):
            return f"{_operand(value)} {operator} ({', '.join(map(_expression, members))})"
        case a.Call(str(operator), (first, *others)) if operator in _OPERATORS:
            if not others:
                return operator + _operand(first)
            # A chain such as 1 + 2 + 3 needs no brackets, and a long one would be too deep with them.
            left = _expression(first) if _continues(first, operator) else _operand(first)
            return f" {operator} ".join([left, *map(_operand, others)])
        case a.Call(function, arguments):
            return f"{function}({', '.join(map(_expression, arguments))})"
    return str(expression)


def _continues(left: a.Expression, operator: str) -> bool:
    level = next((each for each in (("+", "-"), ("*", "/")) if operator in each), ())
    return isinstance(left, a.Call) and left.function in level and len(left.arguments) == 2


def _operand(expression: a.Expression) -> str:
    is_operation = isinstance(expression, a.Call) and expression.function in (*_OPERATORS, "IN", "NOT IN")
    return f"({_expression(expression)})" if is_operation else _expression(expression)
