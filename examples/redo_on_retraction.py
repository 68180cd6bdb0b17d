"""A workflow driven by facts: stock counts become shortfalls, and shortfalls become orders.

Each agent is a process of its own, and knows nothing of the others. When a count is retracted, the store
taints what was derived from it, and each agent downstream does its work again.

    python examples/redo_on_retraction.py
"""

import multiprocessing
import tempfile
from functools import partial

import graphknow

NEEDED, UNITS_A_PALLET = 100, 20


def shortfall(counts):
    return {"units": max(0, NEEDED - sum(count.payload["units"] for count in counts))}


def order(shortfalls):
    return {"pallets": -(-sum(each.payload["units"] for each in shortfalls) // UNITS_A_PALLET)}


# For each agent: the type that it reads, the type that it writes, and how.
STEPS = {"analyst": ("count", "shortfall", shortfall), "buyer": ("shortfall", "order", order)}


def bring_up_to_date(kg, reads, writes, compute, change):
    """Works from what holds now, not from the change, so a change that comes twice does no harm."""
    subject = change.fact.subject
    inputs = [fact for fact in kg.find(type=reads, subject=subject) if not fact.tainted]
    earlier = kg.find(type=writes, subject=subject, producer=kg.agent)
    sources = sorted(fact.id for fact in inputs)
    if not inputs:
        for fact in earlier:
            kg.retract(fact.id, "its inputs no longer hold")
    elif [sorted(fact.sources) for fact in earlier if not fact.tainted] != [sources]:
        kg.add(
            {
                "semantic_type": writes,
                "subject": subject,
                "payload": compute(inputs),
                "provenance": {"source_fact_ids": sources},
                "supersedes": [fact.id for fact in earlier],
            }
        )


def work(path, agent):
    reads, writes, compute = STEPS[agent]
    with graphknow.open(path, agent=agent) as kg:
        # The name keeps its place, so the agent misses nothing while it is down.
        changes = kg.subscribe(type=reads, name=writes, after="start")
        changes.run(partial(bring_up_to_date, kg, reads, writes, compute))


def next_order(orders):
    return next(change.fact for change in orders if change.holds)


def main(path):
    with graphknow.open(path, agent="scout") as kg, kg.subscribe(type="order", timeout=60) as orders:
        shelves = [
            {"semantic_type": "count", "subject": "heat-pump", "payload": {"units": n}} for n in (30, 50)
        ]
        kg.add_many(shelves)
        spawn = multiprocessing.get_context("spawn")
        agents = [spawn.Process(target=work, args=(path, agent)) for agent in STEPS]
        for agent in agents:
            agent.start()
        try:
            first = next_order(orders)
            print(f"With 30 + 50 in stock, buyer orders pallets: {first.payload['pallets']}")

            (wrong,) = kg.find(type="count", where={"units": 50})
            kg.retract(wrong.id, "that shelf holds boilers")
            print(f"scout retracts the 50. The order is tainted: {kg.get(first.id).tainted}")

            second = next_order(orders)
            print(f"With 30 in stock, buyer orders pallets: {second.payload['pallets']}")
            print(f"The first order is now {kg.get(first.id).state}")
        finally:
            for agent in agents:
                agent.terminate()
                agent.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
