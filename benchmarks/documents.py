"""`put` of a task in the unified context, beside Fluree's insert of the same triples under the same shape."""

import statistics

import fluree
import harness
from peers import Fluree

import graphknow
from graphknow.jsonld.terms import FIELDS
from graphknow.model.assets import SHAPES
from graphknow.model.context import AGENT, FIELD, PREFIXES, TYPE

TIMED = 300
TURN = 25
TARGET = 5

# Fluree adds a slash to an @vocab that ends in a colon, so the fields are listed.
PEER_CONTEXT = {
    "xsd": PREFIXES["xsd"],
    **{name: FIELD + name for name in ("status", "summary", "priority", "objective", "estimate")},
    **{
        name: {"@id": FIELD + name, "@type": FIELDS[name]["@type"]}
        for name in ("assignee", "dependencies", "parent_task", "deadline", "created_at")
    },
}


def task(number, status="open"):
    return {
        "@id": f"iri://task/{number}",
        "@type": "Task",
        "status": status,
        "summary": f"Count the stock of warehouse {number % harness.SUBJECTS}",
        "objective": "Keep the forecast within five percent",
        "priority": number % 5,
        "estimate": number % 40,
        "assignee": f"{AGENT}agent-{number % harness.PRODUCERS}",
        "dependencies": [f"iri://task/{number // 2}", f"iri://task/{number // 3}"],
        "parent_task": f"iri://task/{number // 10}",
        "deadline": "2027-03-31T17:00:00Z",
        "created_at": harness.fact_time(number),
    }


def for_peer(tasks):
    return {"@context": PEER_CONTEXT, "@graph": [{**each, "@type": TYPE + "Task"} for each in tasks]}


def refuses(write, data, refusal):
    try:
        write(data)
    except refusal:
        return True
    return False


def in_turns(*sides):
    """The median time of each (call, items). They take turns, so that a noisy moment hits all alike."""
    times = [[] for _ in sides]
    for start in range(0, TIMED, TURN):
        for taken, (call, items) in zip(times, sides, strict=True):
            taken += [harness.elapsed(call, item) for item in items[start : start + TURN]]
    return [statistics.median(taken) for taken in times]


def main():
    size = harness.start(__doc__, 10_000)
    with harness.scratch() as folder, graphknow.open(folder / "kg") as kg:
        peer = Fluree(folder)
        peer.ledger.insert((SHAPES / "document.ttl").read_text(encoding="utf-8"), format="turtle")
        broken = task(-1, ["open", "done"])
        assert refuses(kg.put, broken, graphknow.Invalid)
        assert refuses(peer.add, for_peer([broken]), fluree.ShaclViolationError)

        held = [task(number) for number in range(size)]
        batch = harness.elapsed(kg.put_many, held) / size, harness.elapsed(peer.add, for_peer(held)) / size
        # Left unindexed, the batch would slow each of Fluree's later inserts many times over.
        peer.ledger.index()
        new = [task(size + number) for number in range(TIMED)]
        single = in_turns((kg.put, new), (peer.add, [for_peer([each]) for each in new]))

        count = "SELECT (COUNT(*) AS ?n) { ?task a type:Task ; ?field ?value }"
        assert [(row["n"],) for row in kg.query(count)] == peer.select(count)

        replacing = harness.median_time(kg.put, [task(size + number, "done") for number in range(TIMED)])
        foreign = [for_peer([task(2 * size + TIMED + number)]) for number in range(TIMED)]
        full = harness.median_time(kg.put, foreign)
        peer.close()

    took = harness.duration
    harness.report(
        ["For each document", "graphknow", "Fluree", "Speed-up"],
        [
            ["put", *map(took, single), harness.verdict(single[1] / single[0], at_least=TARGET)],
            ["put_many", *map(took, batch), f"{batch[1] / batch[0]:.2f}x"],
            ["put, replacing", took(replacing), "", ""],
            ["put, own context", took(full), "", ""],
        ],
    )


if __name__ == "__main__":
    main()
