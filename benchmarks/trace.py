"""Lineage and reading the past, beside their targets."""

import random
import statistics
import time

import pyoxigraph as ox
from harness import duration, elapsed, fact, fact_id, median_time, report, scratch, start, verdict

import graphknow

ANCESTORS = 1000
ROUNDS = range(15)
DERIVED = "http://www.w3.org/ns/prov#wasDerivedFrom"
SHAPES = {
    "chain": lambda n: [n + 1],
    "binary tree": lambda n: [2 * n + 1, 2 * n + 2],
    "diamonds, 3 sources each": lambda n: [n + 1, *random.Random(n).sample(range(n + 2, n + 50), 2)],
}


def deriving(number, sources):
    made = fact(number)
    made["provenance"]["source_fact_ids"] = list(map(fact_id, sources))
    return made


def families(size):
    """`size` facts. Among them stands, for each shape, a fact with 1,000 ancestors, spread over the store."""
    stride = max(size // (ANCESTORS + 1), len(SHAPES))
    for number in range(max(size, stride * (ANCESTORS + 1))):
        place, family = divmod(number, stride)
        if family < len(SHAPES) and place <= ANCESTORS:
            sources = list(SHAPES.values())[family](place)
            yield deriving(number, [each * stride + family for each in sources if each <= ANCESTORS])
        else:
            yield fact(number)


def bare_copy(kg, folder):
    kg.export(folder / "all.nt")
    store = ox.Store(str(folder / "bare"))
    store.bulk_load(path=folder / "all.nt")
    store.optimize()
    return store


def lineages(kg, bare):
    for family, shape in enumerate(SHAPES):
        top = fact_id(family)

        def ours(top=top):
            trace = kg.lineage(top)
            return {node.id: node.depth for node in trace.nodes}

        def theirs(top=top):
            return [row[0].value for row in bare.query(f"SELECT ?s {{ <{top}> <{DERIVED}>+ ?s }}")]

        assert sorted(ours()) == sorted(theirs()) and len(ours()) == ANCESTORS
        rounds = [(elapsed(ours), elapsed(theirs)) for _ in ROUNDS]
        mine, other = map(statistics.median, zip(*rounds, strict=True))
        yield shape, duration(mine), duration(other), verdict(mine / other, at_most=3)


def past(kg, size):
    time.sleep(0.01)
    moment = time.time()
    time.sleep(0.01)
    ids = [fact_id(number) for number in range(5, size, size // 200)]
    for id in ids:
        kg.retract(id)
    assert kg.at(moment).get(ids[0]).state == "open" and kg.get(ids[0]).reason == "retracted"
    for name, call in {
        "get": lambda handle, id: handle.get(id),
        "find(subject=, limit=10)": lambda handle, _: handle.find(subject="warehouse-7", limit=10),
    }.items():
        then = median_time(lambda id, call=call: call(kg.at(moment), id), ids)
        yield (
            f"at(time).{name}",
            f"{duration(then)} (now: {duration(median_time(lambda id, call=call: call(kg, id), ids))})",
        )
    yield "history(id)", duration(median_time(kg.history, ids))
    yield "log(limit=20)", duration(median_time(lambda _: kg.log(limit=20), ROUNDS))
    yield "duplicates()", duration(elapsed(kg.duplicates))


def deep_chain(folder, size):
    with graphknow.open(folder / "chain") as kg:
        provenances = ({"source_fact_ids": [fact_id(number)]} for number in range(size))
        kg.add_many(
            {"fact_id": fact_id(number), "semantic_type": "step", "payload": {}, "provenance": provenance}
            for number, provenance in enumerate(provenances, 1)
        )
        for walk, number in ((kg.lineage, size), (kg.impact, 0)):
            began = time.perf_counter()
            assert walk(fact_id(number)).nodes[-1].depth == size
            yield f"{walk.__name__} of a chain {size:,} deep", duration(time.perf_counter() - began)


def main():
    size = start(__doc__, 100_000)
    with scratch() as folder:
        with graphknow.open(folder / "kg") as kg:
            kg.add_many(families(size))
            rows = list(lineages(kg, bare_copy(kg, folder)))
            report(("Lineage of 1,000 ancestors", "graphknow", "Oxigraph's path", "Ratio"), rows)
            rows = list(past(kg, size))
        rows += deep_chain(folder, size)
    report(("Call", "Time"), rows)


if __name__ == "__main__":
    main()
