"""Inference: the first answer on Brick beside owlrl and Fluree, a query by class, and writes under rules.

GRAPHKNOW_TEST_DATA names the folder that has data/brick. --size is the number of triples for the second part.
owlrl takes minutes, and NO_OWLRL=1 leaves it out.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import harness as h

BRICK = "https://brickschema.org/schema/Brick#"
SENSORS = f"SELECT DISTINCT ?s WHERE {{ ?s a <{BRICK}Sensor> }}"
REACHES = "CONSTRUCT { ?a :reaches ?c } WHERE { { ?a :supplies ?c } UNION { ?a :supplies/:reaches ?c } }"
EX = "http://example.org/"
CLASSES, LINKS = 341, 5000


def brick_files():
    return [
        Path(os.environ["GRAPHKNOW_TEST_DATA"], "data/brick", name) for name in ("Brick.ttl", "soda_hall.ttl")
    ]


def with_graphknow(folder):
    import graphknow

    kg = graphknow.open(folder / "kg")
    for file in brick_files():
        kg.load(file)
    return len(kg.query(SENSORS, infer=True))


def with_owlrl(folder):
    import owlrl
    import rdflib

    graph = rdflib.Graph()
    for file in brick_files():
        graph.parse(file)
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    return len(graph.query(SENSORS))


def with_fluree(folder):
    import fluree

    ledger = fluree.connect(folder / "fluree").create("bench")
    # The other way round, it refuses the building for Brick's shapes.
    for file in reversed(brick_files()):
        ledger.insert(file.read_text(), format="turtle")
    query = {
        "selectDistinct": ["?s"],
        "where": {"@id": "?s", "@type": BRICK + "Sensor"},
        "reasoning": "owl2rl",
    }
    return len(ledger.query(query))


def first_answer(system):
    """In a process of its own, so that each system's imports count."""
    with h.scratch() as folder:
        command = [sys.executable, __file__, "--first", system, str(folder)]
        found, seconds, cpu = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return int(found), float(seconds), float(cpu)


def on_brick():
    rows, ours = [], None
    for name, system, runs, target in (
        ("graphknow", "graphknow", 3, None),
        ("Fluree, owl2rl", "fluree", 3, 2),
        ("owlrl", "owlrl", int("NO_OWLRL" not in os.environ), 20),
    ):
        h.announce(f"Brick with {name}")
        if runs:
            found, seconds, cpu = min((first_answer(system) for _ in range(runs)), key=lambda run: run[1])
            ours = ours or seconds
            ratio = h.verdict(seconds / ours, at_least=target) if target else ""
            rows.append((name, found, h.duration(seconds), h.duration(cpu), ratio))
    h.report(("From loading Brick to the first answer", "sensors", "time", "CPU", "ours is faster by"), rows)


def taxonomy(size):
    """A tree of classes with four branches at each, and instances of four triples."""
    chance = random.Random(0)
    subclass, a = (
        "<http://www.w3.org/2000/01/rdf-schema#subClassOf>",
        "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>",
    )
    yield from (f"<{EX}C{n}> {subclass} <{EX}C{(n - 1) // 4}> .\n" for n in range(1, CLASSES))
    for n in range(size // 4):
        node = f"<{EX}n{n}>"
        yield f'{node} {a} <{EX}C{chance.randrange(CLASSES)}> .\n{node} <{EX}name> "node {n}" .\n'
        yield f'{node} <{EX}near> <{EX}n{chance.randrange(size // 4)}> .\n{node} <{EX}size> "{n % 97}" .\n'


def by_class(size):
    import graphknow

    with h.scratch() as folder, graphknow.open(folder / "kg") as kg:
        h.announce(f"Loading {size:,} triples")
        (folder / "taxonomy.nt").write_text("".join(taxonomy(size)))
        kg.load(folder / "taxonomy.nt")
        rows = []
        for name in ("C1", "C21"):
            inferred = f"SELECT ?s {{ ?s a <{EX}{name}> }}"
            path = f"SELECT DISTINCT ?s {{ ?s a/rdfs:subClassOf* <{EX}{name}> }}"
            found = len(kg.query(path))
            assert found == len(kg.query(inferred, infer=True))
            by_hand = h.median_time(kg.query, [path] * 5)
            ours = h.median_time(lambda query: kg.query(query, infer=True), [inferred] * 5)
            rows.append(
                (f"{found:,}", h.duration(by_hand), h.duration(ours), h.verdict(ours / by_hand, at_most=2))
            )
    h.report(("Members of a class", "hand-written path", "infer=True", "ratio"), rows)


def under_rules():
    import graphknow

    def link(number):
        """Chains of ten."""
        return f"n{number}", "supplies", f"n{number + 1}" if (number + 1) % 10 else "end"

    with (
        h.scratch() as folder,
        graphknow.open(folder / "plain") as plain,
        graphknow.open(folder / "kg") as kg,
    ):
        h.announce("Writing under rules")
        text = "".join(
            "<iri://entity/{}> <urn:graphknow:field:{}> <iri://entity/{}> .\n".format(*link(n))
            for n in range(LINKS)
        )
        for each in (plain, kg):
            each.load(text=text, format="nt")
        kg.rules.add("reaches", REACHES)
        ask = "SELECT ?a { ?a :reaches entity:n5 }"
        kg.query("ASK { ?a :supplies ?b }")
        first = h.elapsed(kg.query, ask)
        times = {"plain": [], "rules": [], "query": []}
        for number in range(LINKS, LINKS + 300):
            # In turns, since the write after a query finds colder caches.
            for name, each in [("plain", plain), ("rules", kg)][:: 1 if number % 2 else -1]:
                times[name].append(h.elapsed(each.relate, *link(number)))
            if number % 5 == 0:
                times["query"].append(h.elapsed(kg.query, ask))
        without, under, again = map(statistics.median, times.values())
    h.report(
        (f"A recursive rule on {LINKS:,} links", "time", "ratio"),
        [
            ("relate without rules", h.duration(without), ""),
            ("relate with the rule", h.duration(under), h.verdict(under / without, at_most=1.1)),
            ("the first inferred query", h.duration(first), ""),
            ("that query after five more links", h.duration(again), f"{again / first:.3f}x"),
        ],
    )


if __name__ == "__main__" and sys.argv[1:2] == ["--first"]:
    began = time.perf_counter()
    count = globals()["with_" + sys.argv[2]](Path(sys.argv[3]))
    print(count, time.perf_counter() - began, time.process_time())
elif __name__ == "__main__":
    triples = h.start(__doc__, 1_000_000)
    on_brick()
    by_class(triples)
    under_rules()
