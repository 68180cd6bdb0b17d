"""Five agents plan a winter's supply. Every figure in the telling is what the store answered."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphknow import Document, Fact, Invalid, KnowledgeGraph, NotFound
from graphknow.model import jsontext
from graphknow.model.context import ENTITY, TYPE

_AGENTS = {
    "scout": "Reports stock, sales and news.",
    "analyst": "Forecasts demand.",
    "planner": "Decides what to order.",
    "buyer": "Negotiates with suppliers.",
    "checker": "Checks what the others claim.",
}
# The words after the program's name.
TO_TRY = (
    ("stats",),
    ("lineage", "iri://demo/order"),
    ("about", "acme"),
    ("conflicts", "list"),
    ("branches", "diff", "low-stock"),
    ("search", "cold winter"),
    ("get", "iri://demo/quote", "--agent", "planner"),
    ("query", "SELECT * { ?firm :supplies ?site }"),
)


def is_acted_out(kg: KnowledgeGraph) -> bool:
    """Whether this is a store that the demo made."""
    return any(schema.id == _data()["stock_schema"]["$id"] for schema in kg.schemas.list("stock"))


def _data() -> Any:
    return jsontext.loads(Path(__file__).with_name("supply.json").read_bytes())


def act_out(kg: KnowledgeGraph) -> Iterator[tuple[str, str]]:
    """Fills an empty store. After each step, gives the agent and what it did."""
    data = _data()
    kg.schemas.add("stock", data["stock_schema"])
    for name, description in _AGENTS.items():
        kg.agents.add(name, description=description)
    scout, analyst, planner, buyer, checker = map(kg.as_agent, _AGENTS)

    added = scout.add_many(data["observations"]).added
    for link in data["links"]:
        scout.relate(*link, confidence=0.9)
    yield "scout", f"adds {added} facts on stock, sales and weather, and {len(data['links'])} relations."
    try:
        scout.add(data["impossible_stock"])
    except Invalid:
        yield "scout", "reports a stock of -5 units. The schema refuses it."

    yield from _follow_supplier(kg, scout, analyst)

    forecast = analyst.add(data["forecast"])
    yield "analyst", f"forecasts {forecast.payload['units']} heat pumps for Osaka, from sales and weather."
    verdict = checker.feedback(forecast.id, "verified", note="The sales figure matches the invoices.")
    yield "checker", f"verifies the forecast: confidence {verdict.before:g} becomes {verdict.confidence:g}."

    order = planner.add(data["order"])
    planner.put(data["task"])
    sources = len(planner.lineage(order.id).nodes)
    yield (
        "planner",
        f"orders {order.payload['units']}, which rests on {sources} facts, and writes a task for buyer.",
    )

    yield from _lend_quote(buyer, planner, data)

    recount = checker.add(data["recount"])
    for rival in map(checker.get, recount.conflicts):
        counts = recount.payload["units"], rival.payload["units"]
        yield "checker", "counts {} in Hamburg, where scout has {}: a conflict opens.".format(*counts)

    scout.retract("iri://demo/weather", reason="The weather service withdrew its outlook.")
    tainted = [record for record in reversed(scout.find()) if record.tainted]
    yield "scout", f"retracts the weather, which taints {_kinds(tainted)}."

    yield from _try_plan(planner, data)


def _kinds(records: list[Fact | Document]) -> str:
    return " and ".join(f"the {record.type.removeprefix(TYPE)}" for record in records)


def _try_plan(planner: KnowledgeGraph, data: Any) -> Iterator[tuple[str, str]]:
    plan = planner.branch("low-stock")
    units, diff = plan.add(data["what_if"]).payload["units"], planner.branches.diff("low-stock")
    yield (
        "planner",
        f"asks in a branch: what if Osaka has only {units}? The diff adds {len(diff.added)} fact, "
        f"retires {len(diff.retired)}, and would taint {_kinds(diff.tainted)}.",
    )


def _follow_supplier(
    kg: KnowledgeGraph, scout: KnowledgeGraph, analyst: KnowledgeGraph
) -> Iterator[tuple[str, str]]:
    kg.predicates.add("ceo", exclusive=True)
    first = scout.relate("acme", "ceo", "ada", valid_from="2019-05-01", confidence=0.9)
    analyst.relate("ACME-Inc", "ceo", "ben", valid_from="2024-03-01", confidence=0.9)
    (found,) = analyst.entities.similar("ACME-Inc")
    alias, known = (name.removeprefix(ENTITY) for name in found.names)
    yield "analyst", f"reports a new CEO of {alias}, a name that resembles {known}."
    kg.entities.merge(alias, into=known)
    ended = kg.get(first.id).to_json()["holds_until"][:10]
    yield "you", f"merge the two names, so the former CEO's term ends on {ended}."


def _lend_quote(buyer: KnowledgeGraph, planner: KnowledgeGraph, data: Any) -> Iterator[tuple[str, str]]:
    quote = buyer.add(data["quote"], graph="private")
    try:
        planner.get(quote.id)
    except NotFound:
        yield "buyer", "keeps a quote in its private graph, where planner cannot find it."
    buyer.shares.create(quote.id, to="planner", ttl="365d", fields=["product", "lead_days"])
    seen = " and ".join(planner.shares.resolve(quote.id).payload)
    yield "buyer", f"lends planner just the quote's {seen}."
