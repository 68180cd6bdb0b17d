"""The order of terms, and the aggregates, as SQL."""

from __future__ import annotations

from collections.abc import Mapping

from graphknow.sparql import algebra as a
from graphknow.sparql.columns.kinds import (
    DECIMAL,
    DOUBLE,
    INTEGER,
    NODE,
    NUMBERS,
    STRING,
    TAGGED,
    TEXTS,
    TYPED,
)
from graphknow.sparql.columns.numbers import checked_number, lost_as_double, promoted
from graphknow.sparql.columns.sql import Declined, Statement, Term, all_of, first_of
from graphknow.sparql.columns.texts import text_of, untagged


def order_keys(term: Term, *, strictly: bool = True) -> list[str]:
    """Columns that sort as ORDER BY does, if NULL comes first. Unless `strictly`, any fixed order will do."""
    values = term.values
    if not strictly or (len(values) == 1 and values.keys().isdisjoint((NODE, TAGGED, TYPED))):
        return list(values.values())
    literals = set(values) - {NODE}
    if len(literals) > 1 and not (literals <= set(NUMBERS) or literals <= set(TEXTS)):
        raise Declined("it orders literals of types that have no order between them")
    keys = []
    if literals & set(TEXTS):
        keys = [text_of(term)]
        if TAGGED in values:
            keys += [f"{values[TAGGED]} IS NULL", values[TAGGED]]
    elif literals == {TYPED}:
        keys = [untagged(values[TYPED]), values[TYPED]]
    elif len(literals) == 1:
        keys = [values[kind] for kind in literals]
    elif literals:
        numbers, to = term.only(NUMBERS).values, DOUBLE if DOUBLE in literals else DECIMAL
        keys = [first_of(promoted(x, kind, to) for kind, x in numbers.items())]
        if to == DOUBLE:
            keys.append(
                first_of([*(lost_as_double(kind, x) for kind, x in numbers.items() if kind != DOUBLE), "0"])
            )
    if NODE in values:
        keys += [f"NOT starts_with({values[NODE]}, '_')", values[NODE]]
    return keys


def aggregate(statement: Statement, call: a.Aggregate, term: Term) -> Term:
    """An aggregate over a term that is made of plain columns. One error among its values makes an error."""
    distinct, values = "DISTINCT " * call.distinct, term.values
    count = "count(*)" if term.sure else f"count_if({term.bound})"
    if call.distinct:
        identity = term.identity or ["1"]
        each = identity[0] if len(identity) == 1 else f"row({', '.join(identity)})"
        count = f"count(DISTINCT {each})" + ("" if term.sure else f" FILTER ({term.bound})")
    if call.function == "COUNT":
        return Term({INTEGER: f"coalesce({count}, 0)::BIGINT"}, sure=True)

    def if_all(kinds: tuple[str, ...], result: dict[str, str]) -> Term:
        if (fits := term.has(kinds)) == "true":
            return Term(result)
        return Term(
            {k: f"CASE WHEN coalesce(bool_and({fits}), true) THEN {x} END" for k, x in result.items()}
        )

    if call.function == "GROUP_CONCAT":
        if TAGGED in values:
            raise Declined("it concatenates texts with a language")
        text = term.get(STRING)
        separator = statement.parameter(" " if call.separator is None else call.separator)
        joined = f"string_agg({distinct}{text}, {separator} ORDER BY {text})" if STRING in values else "NULL"
        return if_all((STRING,), {STRING: f"coalesce({joined}, '')"})
    if call.function in ("SUM", "AVG"):
        return checked_number(
            if_all(NUMBERS, _total(values, distinct, count if call.function == "AVG" else None))
        )
    is_sample = call.function == "SAMPLE"
    function, keys = "min" if is_sample else call.function, order_keys(term, strictly=not is_sample)
    if len(values) == 1 and keys == list(values.values()):
        chosen = {kind: f"{function}({sql})" for kind, sql in values.items()}
    else:
        # In a struct, NULL comes last.
        fields = [
            f"k{n} := {sql}" for n, sql in enumerate(x for key in keys for x in (f"({key}) IS NOT NULL", key))
        ]
        best = f"{function}(struct_pack({', '.join(fields + [f'{k}_ := {x}' for k, x in values.items()])}))"
        chosen = {kind: f"struct_extract({best} FILTER ({term.bound}), '{kind}_')" for kind in values}
    return Term(chosen) if is_sample else if_all(tuple(values), chosen)


def _total(values: Mapping[str, str], distinct: str, count: str | None) -> dict[str, str]:
    """A sum, or with `count` a mean, of the widest kind in its group. Of no values it is the integer 0."""
    sums = {
        kind: f"{'fsum' if kind == DOUBLE else 'sum'}({distinct}{values[kind]})"
        for kind in NUMBERS
        if kind in values
    }

    def total(to: str) -> str:
        kinds = [kind for kind in NUMBERS[: NUMBERS.index(to) + 1] if kind in sums]
        return f"({' + '.join(f'coalesce({promoted(sums[kind], kind, to)}, 0)' for kind in kinds) or '0'})"

    def unless(kinds: tuple[str, ...], sql: str, *conditions: str) -> str:
        absent = [f"{sums[kind]} IS NULL" for kind in kinds if kind in sums]
        return f"CASE WHEN {all_of([*absent, *conditions])} THEN {sql} END"

    result = {}
    if DOUBLE in sums:
        result[DOUBLE] = unless(
            (), total(DOUBLE) + (f" / {count}" if count else ""), f"{sums[DOUBLE]} IS NOT NULL"
        )
    if count:
        result[INTEGER] = unless(NUMBERS, "0::BIGINT")
        if sums.keys() - {DOUBLE}:
            result[DECIMAL] = unless((DOUBLE,), f"{total(DECIMAL)} // nullif({count}, 0)")
        return result
    if DECIMAL in sums:
        result[DECIMAL] = unless((DOUBLE,), total(DECIMAL), f"{sums[DECIMAL]} IS NOT NULL")
    return {**result, INTEGER: unless((DOUBLE, DECIMAL), f"{total(INTEGER)}::BIGINT")}
