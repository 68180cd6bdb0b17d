"""A SELECT or ASK query as one SQL statement."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyoxigraph as ox

from graphknow.sparql import algebra as a
from graphknow.sparql.columns.aggregates import aggregate, order_keys
from graphknow.sparql.columns.expressions import Expressions, classify_or_decline, constant
from graphknow.sparql.columns.kinds import INTEGER, KINDS, NODE, NUMBERS, ODD, classify
from graphknow.sparql.columns.snapshot import Scan, Snapshot
from graphknow.sparql.columns.sql import Declined, Relation, Term, Terms, all_of, any_of, either, same

_MOST_PATTERNS = 64
_LARGEST_COUNT = 2**60
_BEYOND_TRIPLES = a.Optional | a.Minus | a.Bind | a.Values | a.Select | a.Filter


class Compiled(NamedTuple):
    """For each variable, `columns` has the position of each of its kinds in a row."""

    sql: str
    variables: list[str]
    columns: list[dict[str, int]]


class _Scope(NamedTuple):
    """Where triples are matched. Inside GRAPH, each binds the hidden variable `graph` to its graph.

    Unless the solutions are `counted`, it does not matter how often one is found.
    """

    graphs: frozenset[str]
    graph: Hashable = None
    counted: bool = True


def _iri(node: object) -> str | None:
    return node.value if isinstance(node, ox.NamedNode) else None


def _aggregates(select: a.Select) -> list[a.Aggregate]:
    modifiers = select.projection, select.having, select.order_by
    return [each for each in a.walk(modifiers, skip=(a.Exists, a.Aggregate)) if isinstance(each, a.Aggregate)]


def _conjuncts(expression: a.Expression) -> Iterator[a.Expression]:
    if isinstance(expression, a.Call) and expression.function == "&&":
        for argument in expression.arguments:
            yield from _conjuncts(argument)
    else:
        yield expression


def _numeric(condition: a.Expression) -> ox.Variable | None:
    """The variable that must be a number for the condition to hold."""
    match condition:
        case a.Call("ISNUMERIC", (ox.Variable() as variable,)):
            return variable
        case a.Call("<" | ">" | "<=" | ">=", (ox.Variable() as variable, ox.Literal() as bound)):
            return variable if classify(bound)[0] in NUMBERS else None
    return None


def _check_blank_nodes(query: a.Query) -> None:
    """A label may stand in only one basic graph pattern."""
    runs: Counter[ox.BlankNode] = Counter()
    for group in (each for each in a.walk(query) if isinstance(each, a.Group)):
        run: set[ox.BlankNode] = set()
        for part in (*group.parts, None):
            if isinstance(part, a.Triple):
                run.update(node for node in (part.subject, part.object) if isinstance(node, ox.BlankNode))
            elif not isinstance(part, a.Filter):
                runs.update(run)
                run = set()
    if any(count > 1 for count in runs.values()):
        raise Declined("a blank node stands in two patterns")


class Compiler:
    """Raises Declined unless the SQL gives exactly SPARQL's answer, and also if the query breaks a rule."""

    def __init__(self, snapshot: Snapshot, default: frozenset[str], named: frozenset[str]) -> None:
        self._snapshot = snapshot
        self._statement = snapshot.statement
        self._default = default
        self._named = named
        self._patterns = 0
        # An item that stands twice in an array counts twice for these, which one triple cannot tell.
        self._totalled: set[ox.Variable] = set()

    def compile(self, query: a.Query, most_rows: int) -> Compiled:
        """The answer has over `most_rows` rows if the query's has."""
        if query.form not in ("SELECT", "ASK"):
            raise Declined(f"it is a {query.form} query")
        _check_blank_nodes(query)
        calls = [each for each in a.walk(query) if isinstance(each, a.Aggregate)]
        self._totalled = a.variables(
            tuple(call for call in calls if call.function in ("SUM", "AVG", "COUNT") and not call.distinct)
        )
        if self._totalled:
            self._totalled |= a.variables(tuple(each for each in a.walk(query) if isinstance(each, a.Bind)))
        select = query.select
        if query.form == "ASK":
            relation, _ = self._solutions(select, _Scope(self._default, counted=bool(select.offset)))
            limit = 1 if select.limit is None else min(select.limit, 1)
            return Compiled(
                f"{relation.select()} LIMIT {limit} OFFSET {min(select.offset, _LARGEST_COUNT)}", [], []
            )
        relation, ending = self._sliced(select, _Scope(self._default), most_rows)
        variables = a.projected(select)
        cells: list[str] = []
        columns = []
        for variable in variables:
            values = relation.terms.get(variable, Term()).values
            columns.append({kind: len(cells) + offset for offset, kind in enumerate(values)})
            cells += values.values()
        return Compiled(f"{relation.select(cells)} {ending}", [each.value for each in variables], columns)

    def _sliced(self, select: a.Select, scope: _Scope, most_rows: int) -> tuple[Relation, str]:
        """The solutions, and the clauses that order and slice them.

        The order is total, so that it is the same each time and tells nothing of rows that the view lacks.
        """
        relation, order = self._solutions(select, scope)
        offset = min(select.offset, _LARGEST_COUNT)
        limit = min(most_rows + 1 if select.limit is None else select.limit, most_rows + 1)
        terms: Terms = {name: relation.terms.get(name, Term()) for name in a.projected(select)}
        is_one_row = _aggregates(select) and not select.group_by
        if is_one_row and not (select.order_by or offset) and select.limit is None:
            return relation.having(terms), ""
        # A product of two patterns may be endless, and sorting would have to see all of it.
        cut = "" if select.order_by and limit <= most_rows else f"LIMIT {offset + most_rows + 1}"
        relation = self._statement.nested(relation.having({**terms, **order}), cut)
        keys = [
            f"{key} {'DESC NULLS LAST' if each.descending else 'NULLS FIRST'}"
            for position, each in enumerate(select.order_by)
            for key in order_keys(relation.terms[position])
        ]
        keys += [key for variable in terms for key in order_keys(relation.terms[variable], strictly=False)]
        ending = f"ORDER BY {', '.join(keys)} " * bool(keys)
        if limit <= most_rows or offset:
            ending += f"LIMIT {limit} OFFSET {offset}"
        return relation.having({variable: relation.terms[variable] for variable in terms}), ending

    def _solutions(self, select: a.Select, scope: _Scope) -> tuple[Relation, Terms]:
        """All but the order and the slice. Also gives, by position, the terms to order by."""
        if select.modifier == "REDUCED":
            raise Declined("it uses REDUCED")
        calls = _aggregates(select)
        is_grouped = bool(calls or select.group_by)
        if is_grouped:
            counted = any(
                not call.distinct and call.function not in ("MIN", "MAX", "SAMPLE") for call in calls
            )
        else:
            counted = not select.modifier and (scope.counted or select.limit is not None or select.offset > 0)
        relation = self._group(select.where, scope._replace(counted=counted))
        taken = a.in_scope(select.where)
        if is_grouped:
            relation = self._aggregated(select, relation, calls, scope)
            taken = {name for name in relation.terms if isinstance(name, ox.Variable)}
        relation = self._filtered(relation, list(select.having), scope)
        if select.values:
            if is_grouped or select.having:
                raise Declined("VALUES follows a grouping")
            relation = self._join(relation, self._values(select.values), is_small=True)
            taken |= a.in_scope(select.values)
        variables = a.projected(select)
        if len(set(variables)) < len(variables):
            raise Declined("it selects a variable twice")
        for each in select.projection or ():
            if isinstance(each, a.Bind):
                if each.variable in taken:
                    raise Declined("it binds a variable that is in use")
                relation = self._extended(relation, each, scope)
        if is_grouped:
            uses = [each.expression if isinstance(each, a.Bind) else each for each in select.projection or ()]
            used = {
                each for each in a.walk(tuple(uses), skip=(a.Aggregate,)) if isinstance(each, ox.Variable)
            }
            if select.projection is None or not used <= taken:
                raise Declined("it selects a variable that is not grouped")
        expressions = self._expressions(relation.terms, scope)
        order: Terms = {n: expressions.term(each.expression) for n, each in enumerate(select.order_by)}
        if select.modifier:
            if not a.variables(select.order_by) <= set(variables) or any(
                each in calls for each in a.walk(select.order_by)
            ):
                raise Declined("DISTINCT is ordered by what it does not select")
            terms: Terms = {variable: relation.terms.get(variable, Term()) for variable in variables}
            relation = self._statement.distinct(relation.having({**terms, **order}))
            order = {position: relation.terms[position] for position in order}
        return relation, order

    def _aggregated(
        self, select: a.Select, relation: Relation, calls: list[a.Aggregate], scope: _Scope
    ) -> Relation:
        if any(call.function in ("SAMPLE", "GROUP_CONCAT") for call in calls) and any(
            isinstance(each, a.Order) for each in a.walk(select.where)
        ):
            raise Declined("an aggregate depends on the order of a subquery")
        names: list[Hashable] = []
        for position, key in enumerate(select.group_by):
            if isinstance(key, a.Bind):
                if key.variable in relation.terms:
                    raise Declined("it binds a variable that is in use")
                relation = self._extended(relation, key, scope)
            name = (
                key.variable if isinstance(key, a.Bind) else key if isinstance(key, ox.Variable) else position
            )
            names.append(name)
        expressions = self._expressions(relation.terms, scope)
        terms: Terms = {
            name: expressions.term(key.variable if isinstance(key, a.Bind) else key)
            for name, key in zip(names, select.group_by, strict=True)
        }
        for call in calls:
            if call.argument is None and call.distinct:
                raise Declined("it uses COUNT(DISTINCT *)")
            terms[call] = Term(sure=True) if call.argument is None else expressions.term(call.argument)
        relation = self._statement.nested(relation.having(terms))
        results: Terms = {call: aggregate(self._statement, call, relation.terms[call]) for call in calls}
        if names:
            return self._statement.grouped(relation, {name: relation.terms[name] for name in names}, results)
        return self._statement.nested(relation.having({**results, None: Term({INTEGER: "count(*)"})}))

    def _expressions(self, terms: Terms, scope: _Scope) -> Expressions:
        return Expressions(self._statement, terms, lambda group, outer: self._exists(group, outer, scope))

    def _extended(self, relation: Relation, bind: a.Bind, scope: _Scope) -> Relation:
        term = self._expressions(relation.terms, scope).term(bind.expression)
        relation = relation.having({**relation.terms, bind.variable: term})
        return (
            relation
            if isinstance(bind.expression, ox.Variable | a.Aggregate)
            else self._statement.nested(relation)
        )

    def _filtered(self, relation: Relation, conditions: list[a.Expression], scope: _Scope) -> Relation:
        terms = dict(relation.terms)
        for variable in filter(None, map(_numeric, conditions)):
            if variable in terms:
                relation = relation.where(terms[variable].has(NUMBERS))
                terms[variable] = terms[variable].only(NUMBERS, sure=True)
        relation = relation.having(terms)
        for condition in sorted(conditions, key=lambda each: isinstance(each, a.Exists)):
            if (
                isinstance(condition, a.Exists)
                and relation.tables
                and self._is_joinable(relation, condition.pattern)
            ):
                self._check_exists(condition.pattern, relation.terms, scope)
                kind = "ANTI" if condition.negated else "SEMI"
                relation = self._sided(kind, relation, condition.pattern, scope._replace(counted=False))
            else:
                relation = relation.where(self._expressions(relation.terms, scope).condition(condition))
        return relation

    def _is_joinable(self, outer: Relation, pattern: a.Group) -> bool:
        """Whether EXISTS can be a join, which DuckDB runs three times faster than a subquery."""
        is_flat = not any(isinstance(each, a.Exists) for each in a.walk(pattern))
        return is_flat and not a.in_scope(pattern).isdisjoint(outer.terms)

    def _group(self, group: a.Group, scope: _Scope) -> Relation:
        relation, conditions = self._unfiltered(group, scope)
        return self._filtered(relation, conditions, scope)

    def _unfiltered(self, group: a.Group, scope: _Scope) -> tuple[Relation, list[a.Expression]]:
        """A group's solutions before its filters, and those filters."""
        relation = Relation()
        conditions: list[a.Expression] = []
        taken: set[ox.Variable] = set()
        for position, part in enumerate(group.parts):
            match part:
                case a.Filter(condition):
                    conditions += _conjuncts(condition)
                case a.Optional(pattern):
                    relation = self._sided("LEFT", self._in_graph(relation, scope), pattern, scope)
                case a.Minus(pattern):
                    relation = self._minus(relation, pattern, scope)
                case a.Bind():
                    if part.variable in taken:
                        raise Declined("it binds a variable that is in use")
                    relation = self._extended(relation, part, scope)
                case _:
                    is_small = isinstance(part, a.Values) or (
                        position == 1 and isinstance(group.parts[0], a.Values)
                    )
                    relation = self._join(relation, self._part(part, scope), is_small=is_small)
            taken |= a.in_scope(part)
        return relation, conditions

    def _in_graph(self, relation: Relation, scope: _Scope) -> Relation:
        if scope.graph and not relation.terms.get(scope.graph, Term()).sure:
            raise Declined("a pattern inside GRAPH does not start with a triple")
        return relation

    def _part(self, part: a.Part, scope: _Scope) -> Relation:
        match part:
            case a.Triple(subject, predicate, object_):
                return self._path(subject, predicate, object_, scope)
            case a.Group():
                return self._group(part, scope)
            case a.Union(branches):
                return self._statement.union([self._group(branch, scope) for branch in branches])
            case a.Values():
                return self._values(part)
            case a.Graph(name, pattern):
                return self._graph(name, pattern, scope)
            case a.Select() if not scope.graph:
                if part.limit is None and not part.offset:
                    if part.order_by:
                        raise Declined("a subquery is ordered")
                    relation, ending = self._solutions(part, scope)[0], ""
                else:
                    relation, ending = self._sliced(part, scope, _LARGEST_COUNT)
                terms: Terms = {name: relation.terms.get(name, Term()) for name in a.projected(part)}
                return self._statement.nested(relation.having(terms), ending)
        raise Declined("it has a subquery inside GRAPH, or SERVICE")

    def _graph(self, name: ox.Variable | ox.NamedNode, pattern: a.Group, scope: _Scope) -> Relation:
        if isinstance(name, ox.Variable) and name in a.walk(pattern, skip=(a.Triple,)):
            raise Declined("the variable of GRAPH is used inside it")
        graphs = self._named if isinstance(name, ox.Variable) else self._named & {name.value}
        inner = _Scope(graphs, object(), scope.counted)
        relation = self._in_graph(self._group(pattern, inner), inner)
        terms = dict(relation.terms)
        graph = terms.pop(inner.graph)
        relation = relation.having(terms)
        return (
            self._join(relation, Relation(terms={name: graph}), is_small=True)
            if isinstance(name, ox.Variable)
            else relation
        )

    def _path(
        self, start: Hashable, path: a.Path | ox.NamedNode | ox.Variable, end: Hashable, scope: _Scope
    ) -> Relation:
        if not isinstance(path, a.Path):
            return self._triple(start, path, end, scope)
        if path.operator == "^":
            return self._path(end, path.parts[0], start, scope)
        if path.operator != "/":
            raise Declined(f"it has a path with {path.operator}")
        nodes = [start, *(object() for _ in path.parts[1:]), end]
        relation = Relation()
        for step, one, other in zip(path.parts, nodes, nodes[1:], strict=False):
            relation = self._join(relation, self._path(one, step, other, scope))
        return relation

    def _triple(
        self, subject: Hashable, predicate: ox.NamedNode | ox.Variable, object_: Hashable, scope: _Scope
    ) -> Relation:
        self._patterns += 1
        if self._patterns > _MOST_PATTERNS:
            raise Declined(f"it has over {_MOST_PATTERNS} triple patterns")
        places: dict[str, Hashable] = {"s": subject, "o": object_}
        if isinstance(predicate, ox.Variable):
            places["p"] = predicate
        if scope.graph:
            places["g"] = scope.graph
        constants = {
            place: self._constant(node)
            for place, node in places.items()
            if isinstance(node, ox.NamedNode | ox.Literal)
        }
        branches = []
        for scan in self._snapshot.scans(_iri(subject), _iri(predicate), scope.graphs, counted=scope.counted):
            if scan.kind == ODD:
                if isinstance(object_, ox.NamedNode):
                    continue
                raise Declined(f"{predicate} has a value that the columns do not hold exactly")
            terms = scan.relation.terms
            if all(term.values.keys() == terms[place].values.keys() for place, term in constants.items()):
                relation = scan.relation.where(
                    *(same(terms[place], term) for place, term in constants.items())
                )
                if not scan.unique and object_ in self._totalled:
                    self._refuse_repeats(scan)
                relation = relation.having(
                    {place: terms[place] for place in places if place not in constants}
                )
                branches.append(relation if scan.unique else self._statement.distinct(relation))
        found = self._statement.union(branches)
        result = found.having({})
        for place, node in places.items():
            if place not in constants:
                result = self._join(result, Relation(terms={node: found.terms.get(place, Term(sure=True))}))
        return result

    def _constant(self, node: a.Constant) -> Term:
        term = constant(self._statement, node)
        keys = self._snapshot.keys([term.constant]) if NODE in term.values else None
        return replace(term, key=str(keys[0])) if keys else term

    def _refuse_repeats(self, scan: Scan) -> None:
        relation = self._statement.nested(scan.relation)
        groups = self._statement.grouped(relation, relation.terms, {"n": Term({INTEGER: "count(*)"})})
        if self._snapshot.has_rows(groups.where(f"{groups.terms['n'].values[INTEGER]} > 1")):
            raise Declined("it totals an array that has a value twice")

    def _values(self, values: a.Values) -> Relation:
        if len(set(values.variables)) < len(values.variables):
            raise Declined("VALUES has a variable twice")
        alias, size = self._statement.alias(), len(values.rows)
        columns = [f"unnest(range({size})) AS n"]
        terms: Terms = {}
        for position, variable in enumerate(values.variables):
            cells: dict[str, list[str | None]] = {}
            for number, row in enumerate(values.rows):
                if (cell := row[position]) is not None:
                    kind, text = classify_or_decline(cell)
                    if kind not in cells:
                        cells[kind] = [None] * size
                    cells[kind][number] = text
            names = {kind: f"{kind}_{position}" for kind in cells}
            columns += [
                f"unnest({self._statement.parameter(cells[k], 'VARCHAR[]')}) AS {n}" for k, n in names.items()
            ]
            if keys := self._snapshot.keys(cells.get(NODE, [])):
                columns.append(f"unnest({self._statement.parameter(keys, 'INTEGER[]')}) AS key_{position}")
            terms[variable] = Term(
                {kind: KINDS[kind].cast.format(f"{alias}.{name}") for kind, name in names.items()},
                sure=all(row[position] is not None for row in values.rows),
                key=f"{alias}.key_{position}" if keys else None,
            )
        return Relation((f"(SELECT {', '.join(columns)}) {alias}",), (), terms)

    def _compatible(self, left: Terms, right: Terms, *, is_small: bool = False) -> list[str]:
        shared = [(left[name], term) for name, term in right.items() if name in left]
        if shared and not is_small and not any(one.sure and other.sure for one, other in shared):
            # DuckDB would compare each row with each.
            raise Declined("it joins only on variables that may be unbound")
        return [
            any_of([same(one, other), *(f"NOT {term.bound}" for term in (one, other) if not term.sure)])
            for one, other in shared
        ]

    def _join(self, left: Relation, right: Relation, *, is_small: bool = False) -> Relation:
        conditions = self._compatible(left.terms, right.terms, is_small=is_small)
        terms = {
            name: either(left.terms[name], term) if name in left.terms else term
            for name, term in right.terms.items()
        }
        return Relation(
            left.tables + right.tables,
            (*left.conditions, *right.conditions, *conditions),
            {**left.terms, **terms},
        )

    def _sided(self, kind: str, left: Relation, pattern: a.Group, scope: _Scope) -> Relation:
        """A LEFT, SEMI or ANTI join with a group whose filters see both sides."""
        right, conditions = self._unfiltered(pattern, scope)
        unsure = {name for name in left.terms if not right.terms.get(name, Term()).sure}
        own = [each for each in conditions if unsure.isdisjoint((*a.variables(each), scope.graph))]
        right = self._statement.nested(self._filtered(right, own, scope))
        left = self._statement.nested(left)
        both = self._join(left, right)
        others = (
            self._expressions(both.terms, scope).condition(each) for each in conditions if each not in own
        )
        terms = dict(left.terms)
        for name, term in right.terms.items() if kind == "LEFT" else ():
            maybe = replace(term, sure=False)
            terms[name] = either(terms[name], maybe) if name in terms else maybe
        on = all_of([*both.conditions, *others])
        return Relation((f"({left.tables[0]} {kind} JOIN {right.tables[0]} ON {on})",), (), terms)

    def _minus(self, left: Relation, pattern: a.Group, scope: _Scope) -> Relation:
        if scope.graph:
            raise Declined("it has MINUS inside GRAPH")
        right = self._statement.nested(self._group(pattern, scope._replace(counted=False)))
        shared = [name for name in right.terms if name in left.terms]
        if not shared:
            return left
        left = self._statement.nested(left)
        # A solution is removed only through a variable that both sides bind.
        on = [same(left.terms[shared[0]], right.terms[shared[0]])]
        if len(shared) > 1:
            on = self._compatible(left.terms, right.terms)
        return Relation((f"({left.tables[0]} ANTI JOIN {right.tables[0]} ON {all_of(on)})",), (), left.terms)

    def _check_exists(self, pattern: a.Group, outer: Terms, scope: _Scope) -> None:
        """Substituting the outer solution is joining with it, if only triples and outer filters use it."""
        self._in_graph(Relation(terms=outer), scope)
        for part in pattern.parts:
            others = a.Aggregate if isinstance(part, a.Filter) else _BEYOND_TRIPLES
            if any(isinstance(each, others) for each in a.walk(part)):
                raise Declined("EXISTS has more than triples, unions and filters")

    def _exists(self, pattern: a.Group, outer: Terms, scope: _Scope) -> str:
        self._check_exists(pattern, outer, scope)
        inner, conditions = self._unfiltered(pattern, scope._replace(counted=False))
        both = self._join(Relation(terms=outer), inner)
        tests = map(self._expressions(both.terms, scope).condition, conditions)
        return f"EXISTS ({both.where(*tests).select()})"
