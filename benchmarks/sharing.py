"""What other agents' private graphs cost an agent, and what a share costs beside an `add`."""

import statistics
import threading

from harness import duration, elapsed, fact, report, scratch, start, verdict

import graphknow

OWN_FACTS = 200
OTHERS_FACTS = 20
ROUNDS = 300
POINT = "SELECT ?units { ?f gk:payload [ :sku ?sku ; :units ?units ] }"
READS = {
    "find, all": lambda me: me.find(),
    "find, newest 10": lambda me: me.find(limit=10),
    "find by field": lambda me: me.find(where={"sku": "SKU-3"}),
    "find by subject": lambda me: me.find(subject="warehouse-7"),
    "find by type and confidence": lambda me: me.find(type="forecast", min_confidence=0.9),
    "SPARQL, by field": lambda me: list(me.query(POINT, {"sku": "SKU-3"})),
    "SPARQL, count": lambda me: list(me.query("SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }")),
    "SPARQL, GRAPH ?g": lambda me: list(
        me.query("SELECT ?g ?f { GRAPH ?g { ?f gk:subject entity:warehouse-7 } }")
    ),
}


def unsigned(number):
    made = fact(number)
    del made["provenance"]["producer_agent_id"]
    return made


def fill(kg, agents):
    """The others hold the same skus and subjects as the agent, so no index tells them apart by chance."""
    for number in range(agents):
        other = kg.as_agent(f"other-{number}")
        facts = [unsigned((number + each) % OWN_FACTS) for each in range(OTHERS_FACTS)]
        other.add_many(
            [{**each, "fact_id": f"{each['fact_id']}/{number}"} for each in facts], graph="private"
        )
        if number == agents // 2:
            kg.as_agent("me").add_many(map(unsigned, range(OWN_FACTS)), graph="private")


def side_by_side(calls):
    """The median time of each call. They take turns, so that a busy moment hits them alike."""
    times = [[elapsed(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def reads(folder, agents):
    with graphknow.open(folder / "alone", agent="me") as alone, graphknow.open(folder / "crowded") as kg:
        alone.add_many(map(unsigned, range(OWN_FACTS)), graph="private")
        fill(kg, agents)
        crowded, rows = kg.as_agent("me"), []

        def measure(name, read):
            assert len(read(alone)) == len(read(crowded)) > 0
            few, many = side_by_side([lambda me=me: read(me) for me in (alone, crowded)])
            rows.append((name, duration(few), duration(many), verdict(many / few, at_most=1.2)))

        # The first query builds the graph, which is then compacted in the background.
        measure("SPARQL, by field, while compacting", READS["SPARQL, by field"])
        for thread in threading.enumerate():
            if thread.name == "graphknow-compact":
                thread.join()
        for name, read in READS.items():
            measure(name, read)
    report(("read", "alone", f"among {agents:,} agents", "ratio"), rows)


def shares(folder):
    with graphknow.open(folder / "crowded") as kg:
        me, borrowers = kg.as_agent("me"), [kg.as_agent(f"other-{number}") for number in range(2)]
        fresh, added = [unsigned(OWN_FACTS + number) for number in range(ROUNDS)], []
        calls = {
            "add": lambda: added.append(me.add(fresh.pop(), graph="private").id),
            "create, whole": lambda: me.shares.create(added[-1], to="other-0"),
            "create, two fields": lambda: me.shares.create(added[-1], to="other-1", fields=["sku", "units"]),
            "resolve, whole": lambda: borrowers[0].shares.resolve(added[-1]),
            "resolve, two fields": lambda: borrowers[1].shares.resolve(added[-1]),
        }
        base, *times = side_by_side(calls.values())
    rows = [
        (name, duration(time), verdict(time / base, at_most=1))
        for name, time in zip(list(calls)[1:], times, strict=True)
    ]
    report(("write", "time", "beside add"), [("add", duration(base), ""), *rows])


if __name__ == "__main__":
    size = start(__doc__ + " --size is the number of agents.", 1000)
    with scratch() as place:
        reads(place, size)
        shares(place)
