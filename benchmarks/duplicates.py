"""The quality of near duplicates with default settings, and the time of `duplicates` beside that of a load.

GRAPHKNOW_TEST_DATA names the folder with data/papers and data/products; without it quality is left out.
Any other folder in its data/ is measured too if it has facts in *.jsonl and the true pairs in same.csv.
"""

import csv
import json
import os
import time
from itertools import combinations
from pathlib import Path

from harness import duration, elapsed, fact, report, scratch, start, verdict

import graphknow

TARGETS = {"papers": 0.98, "products": 0.62}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def quality(folder):
    """The true pairs join two sources, so a pair within one source is neither right nor wrong."""
    with graphknow.open() as kg, (folder / "same.csv").open() as table:
        for source in sorted(folder.glob("*.jsonl")):
            kg.add_many(map(json.loads, source.read_bytes().splitlines()))
        began = time.perf_counter()
        groups = kg.duplicates(near=True)
        seconds = time.perf_counter() - began
        true = {frozenset(row.values()) for row in csv.DictReader(table)}
    pairs = [pair for group in groups for pair in combinations(group.facts, 2)]
    found = {frozenset((a.id, b.id)) for a, b in pairs if a.producer != b.producer}
    every = {frozenset((a.id, b.id)) for a, b in pairs}
    right = len(found & true)
    shares = right / max(len(found), 1), right / len(true), f1(found, true), f1(every, true)
    return folder.name, *(f"{each:.3f}" for each in shares), TARGETS.get(folder.name, ""), duration(seconds)


def speed(size):
    """One fact in a hundred repeats another."""
    facts = [fact(at - (at % 100 == 99)) | {"fact_id": f"iri://fact/{at}"} for at in range(size)]
    with scratch() as folder:
        with graphknow.open(folder) as kg:
            load = elapsed(kg.add_many, facts)
        yield "add_many", duration(load), ""
        with graphknow.open(folder) as kg:
            seconds = elapsed(kg.duplicates)
            assert len(kg.duplicates()) == size // 100
        yield "duplicates()", duration(seconds), verdict(seconds / load, at_most=0.05)


def main():
    size = start(__doc__, 100_000)
    if data := os.environ.get("GRAPHKNOW_TEST_DATA"):
        rows = [quality(file.parent) for file in sorted(Path(data).glob("data/*/same.csv"))]
        report(("Data", "Precision", "Recall", "F1", "F1 of all pairs", "Target", "Time"), rows)
    report(("Call", "Time", "Share of the load"), list(speed(size)))


if __name__ == "__main__":
    main()
