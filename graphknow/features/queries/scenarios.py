"""Tells when an aggregate adds up the facts of several scenarios."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from graphknow.caller import Caller
from graphknow.errors import LimitExceeded
from graphknow.features.queries.searching import prepared
from graphknow.model.context import FACT_TERMS
from graphknow.sparql.guard import Prepared
from graphknow.sparql.results import Rows
from graphknow.sparql.survey import survey
from graphknow.store import records
from graphknow.store.indexes import windows

_AGGREGATES = frozenset({"SUM", "AVG", "COUNT", "MIN", "MAX", "GROUP_CONCAT", "SAMPLE"})
# With more scenarios than this, an answer that any of them moves counts as mixed.
_MOST_TRIED = 8


def mixed_scenarios(
    caller: Caller, sparql: str, params: Mapping[str, object] | None, history: bool, timeout: float | None
) -> list[str]:
    with caller.read() as view:
        names = sorted(
            {each.detail["scenario"] for each in records.by_seqs(view, windows.of_scenarios(view))}
        )
    if not names or caller.outlook.scenario is not None:
        return []
    query = prepared(caller, sparql, params, None, history)
    found = survey(query.text, query.base)
    if found.words.isdisjoint(_AGGREGATES) or FACT_TERMS["scenario"] in found.iris:
        return []
    with suppress(LimitExceeded):
        return names if _mixes(caller, query, names, history, timeout) else []
    return []


def _mixes(caller: Caller, query: Prepared, names: list[str], history: bool, timeout: float | None) -> bool:
    def rows(scenario: str | None) -> Counter[tuple[object, ...]]:
        asking = caller._replace(outlook=caller.outlook._replace(scenario=scenario))
        answer = asking.answer(query, history=history, timeout=timeout)
        found = (row.values() for row in answer) if isinstance(answer, Rows) else ()
        # Sums of the same numbers in another order may differ in their last digits.
        return Counter(tuple(f"{v:.12g}" if type(v) is float else v for v in row) for row in found)

    whole, plain = rows(None), rows("")
    if whole == plain:
        return False
    has_plain = any(value not in (None, 0, "0", "") for row in plain for value in row)
    return has_plain or all(rows(name) != whole for name in names[:_MOST_TRIED])
