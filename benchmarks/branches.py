"""Branches: making one, reading in one that has 100 changes, and the store beside 100 of them."""

import statistics
from contextlib import closing
from functools import partial
from itertools import count

from harness import announce, duration, elapsed, fact, fact_id, facts, report, scratch, start, verdict
from peers import SPARQL_PREFIXES, Fluree, Graphknow
from sparql_queries import FACTS

import graphknow
from graphknow.sparql.router import forced

CHANGES = BRANCHES = 100
SCANS = ("Count of one predicate", "Range filter", "Group with SUM and AVG", "Confident in a period *")
POINT = "SELECT ?n {{ <{}> gk:payload/:units ?n }}"
BY_VALUE = 'SELECT ?n {{ ?p :sku "SKU-{}" ; :units ?n }}'


def in_turns(calls, rounds):
    """The median time of each call. They take turns, and each is given the number of the round."""
    for call in calls * 2:
        call(0)
    times = [[elapsed(call, round) for call in calls] for round in range(1, rounds + 1)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def reads(size):
    """By name: a read of ours, its SPARQL for Fluree if it has any, and the rounds."""

    def some(round):
        return round * 7919 % size

    def query(text):
        return lambda kg, round: kg.query(text(round)), text

    point = query(lambda round: POINT.format(fact_id(some(round))))
    return {
        "`get`": (lambda kg, round: kg.get(fact_id(some(round))), None, 1000),
        "`find`, the newest 20": (lambda kg, round: kg.find(type="forecast", limit=20), None, 200),
        "`find` by a field": (
            lambda kg, round: kg.find(where={"sku": f"SKU-{some(round) // 10}"}),
            None,
            200,
        ),
        "`search`": (lambda kg, round: kg.search(f"SKU-{some(round) // 10}"), None, 50),
        "Point query": (*point, 100),
        "Point query by a value": (*query(lambda round: BY_VALUE.format(some(round) // 10)), 50),
        **{name.rstrip(" *"): (*query(lambda round, name=name: FACTS[name]), 11) for name in SCANS},
    }


def change(branch, theirs, size, changes):
    """Half of the changes add a fact, and half retract one."""
    for number in range(changes // 2):
        new, old = fact(size + 10_000 + number), fact_id(number * 1009 % size)
        branch.add(new)
        branch.retract(old)
        if theirs:
            theirs[0].insert(theirs[1].prepare([new]))
            theirs[0].update(f"DELETE WHERE {{ <{old}> ?p ?o }}")


def inside(kg, branch, fluree, theirs, size):
    for name, (read, sparql, rounds) in reads(size).items():
        calls = [lambda round, handle=handle, read=read: read(handle, round) for handle in (branch, kg)]
        ours, outside = in_turns(calls, rounds)
        peers = ["", ""]
        if sparql:
            calls = [
                lambda round, ledger=ledger, text=sparql: ledger.select(SPARQL_PREFIXES + text(round))
                for ledger in (theirs, fluree.ledger)
            ]
            peers = map(duration, in_turns(calls, min(rounds, 5)))
        target = verdict(ours / outside, at_most=1.5)
        if name.startswith("Point"):
            target = f"{'meets' if ours < 0.005 else 'MISSES'} under 5 ms"
        yield name, duration(ours), duration(outside), target, *peers


def beside(kg, plain, size):
    """Both stores first get the same real facts since the branches were written."""
    new = count(2 * size)
    for store in (kg, plain):
        store.add_many(facts(200, size + 1000))
    timed = {name: (read, rounds) for name, (read, _, rounds) in reads(size).items()}
    timed["`add`"] = lambda store, round: store.add(fact(next(new))), 200
    for name, (read, rounds) in timed.items():
        times = in_turns([partial(read, store) for store in (kg, plain)], rounds)
        yield name, *map(duration, times), f"{times[0] / times[1]:.2f}x"


def main():
    size = start(__doc__, 100_000)
    with scratch() as folder, closing(Graphknow(folder)) as ours, closing(Fluree(folder)) as fluree:
        kg, new = ours.kg, count(size)
        for peer in (ours, fluree):
            announce(f"loading {peer.name}")
            for first in range(0, size, 10_000):
                peer.add_many(peer.prepare(facts(min(10_000, size - first), first)))
        # Or else the columns would answer the point queries while Oxigraph's projection is being built.
        with forced("oxigraph"):
            kg.query("ASK {}")

        announce("timing")
        kg.backup(folder / "plain")
        plain, names = graphknow.open(folder / "plain"), (f"plan-{number}" for number in count())
        with forced("oxigraph"):
            plain.query("ASK {}")
        making, adding = in_turns(
            [lambda _: kg.branch(next(names)), lambda _: kg.add(fact(next(new)))], BRANCHES - 2
        )
        (forking,) = in_turns([lambda _: fluree.ledger.branch(next(names))], 3)
        report(
            ("Making a branch", "One `add`", "Fluree's branch"), [map(duration, (making, adding, forking))]
        )

        branch, theirs = kg.branch("tried"), fluree.ledger.branch("tried")
        change(branch, (theirs, fluree), size, CHANGES)
        headers = (
            f"With {CHANGES} changes",
            "In the branch",
            "Outside",
            "Target",
            "Fluree in its branch",
            "Fluree outside",
        )
        report(headers, inside(kg, branch, fluree, theirs, size))

        for each in kg.branches.list()[:BRANCHES]:
            change(kg.branch(each.name), None, size, 10)
        report(
            (f"Beside {BRANCHES} branches", "With them", "A copy without", "Ratio"), beside(kg, plain, size)
        )
        plain.close()

        times = elapsed(kg.branches.diff, "tried"), elapsed(kg.branches.merge, "tried")
        their_times = elapsed(fluree.ledger.merge_preview, "tried"), elapsed(fluree.ledger.merge, "tried")
        rows = zip(("`diff`", "`merge`"), map(duration, times), map(duration, their_times), strict=True)
        report((f"Of {CHANGES} changes", "graphknow", "Fluree"), rows)


if __name__ == "__main__":
    main()
