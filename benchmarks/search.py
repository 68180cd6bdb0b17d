"""Times `search` beside Fluree's full-text search, and `add` with its index.

Needs the `bench` extra, and GRAPHKNOW_TEST_DATA for the paper titles that give the words.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

from harness import duration, elapsed, fact, machine, report, scratch, verdict
from peers import CONTEXT, SPARQL_PREFIXES, Fluree, Graphknow, document

from graphknow.model.context import FIELD
from graphknow.store.indexes import text_index
from graphknow.store.indexes import text_search as text_index_reader
from graphknow.store.indexes.indexing import LONGEST_TAIL

QUESTIONS = 30
FLUREE_SEARCH = (
    SPARQL_PREFIXES
    + """SELECT ?p ?score { ?p :text ?text BIND(fulltext(?text, $q) AS ?score) FILTER(?score > 0) }
    ORDER BY DESC(?score) LIMIT 10"""
)


def titles():
    folder = os.environ.get("GRAPHKNOW_TEST_DATA") or sys.exit(__doc__)
    lines = Path(folder, "data/papers/dblp.jsonl").read_bytes().splitlines()
    return sorted({json.loads(line)["payload"]["title"] for line in lines})


def fact_with_text(number, words):
    """A fact of the harness, with twelve words drawn as often as they stand in the titles, and "report"."""
    made = fact(number)
    made["payload"]["text"] = " ".join(random.Random(number).choices(words, k=12)) + " report"
    return made


def fill(peers, facts):
    for first in range(0, len(facts), 10_000):
        for peer in peers:
            peer.add_many(prepared(peer, facts[first : first + 10_000]))


def prepared(peer, facts):
    return (
        facts
        if peer.name == "graphknow"
        else {**document(facts), "@context": {**CONTEXT, "text": FIELD + "text"}}
    )


def text_search(ours, theirs, facts):
    """Ours returns whole facts, and Fluree only ids."""
    chance = random.Random(1)
    chosen = chance.sample(facts, QUESTIONS)
    texts = [each["payload"]["text"].removesuffix(" report") for each in chosen]
    for each, text in zip(chosen[:5], texts, strict=False):
        first = ours.kg.search(text)[0].id, str(next(iter(theirs.ledger.select(FLUREE_SEARCH, q=text)))[0])
        if first != (each["fact_id"], each["fact_id"] + "#gk:payload"):
            sys.exit(f"The comparison is not fair: {first} came first for the text of {each['fact_id']}.")
    kinds = {
        "One word": [max(text.split(), key=len) for text in texts],
        "Three words": [" ".join(text.split()[:3]) for text in texts],
        "Twelve words": texts,
        "With a word that every fact has": [f"{text.split()[0]} report" for text in texts],
        "With an entity's name": [
            f"{text.split()[0]} {each['subject']}" for each, text in zip(chosen, texts, strict=True)
        ],
        "With a month": [f"{text.split()[0]} in January 2025" for text in texts],
    }

    def unaided(text):
        with mock.patch.object(
            text_index_reader._CommonWords, "reader", lambda *_: text_index_reader._numbers
        ):
            return elapsed(ours.kg.search, text)

    def fluree(text):
        return list(theirs.ledger.select(FLUREE_SEARCH, q=text))

    rows = []
    for name, questions in kinds.items():
        times = [(unaided(text), elapsed(ours.kg.search, text), elapsed(fluree, text)) for text in questions]
        cold, usual, slow = map(statistics.median, zip(*times, strict=True))
        speeds = verdict(slow / usual, at_least=2), f"{slow / cold:.2f}x"
        rows.append([name, duration(usual), duration(cold), duration(slow), *speeds])
    report(["Best 10", "graphknow", "No common words kept", "Fluree", "Speed", "Speed, none kept"], rows)


def adding(ours, theirs, size, words):
    """One `add` in many pays for indexing the others, so the mean is shown too. It spoils the text index."""
    more = (fact_with_text(number, words) for number in itertools.count(size))

    def times(peer, count):
        return [elapsed(peer.add, prepared(peer, [next(more)])) for _ in range(count)]

    times(ours, 10)
    indexed, bare, slow = [], [], []
    for _ in range(5):
        indexed += times(ours, 2 * (LONGEST_TAIL + 1))
        slow += times(theirs, 10)
        with mock.patch.object(text_index, "enter"):
            bare += times(ours, 2 * (LONGEST_TAIL + 1))
    rows = []
    for average in (statistics.median, statistics.mean):
        speed = verdict(average(slow) / average(indexed), at_least=10)
        rows.append([average.__name__, *(duration(average(each)) for each in (indexed, bare, slow)), speed])
    report(["One `add`", "graphknow", "Without the text index", "Fluree", "Speed"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="how many facts (default: %(default)s)")
    parser.add_argument("--folder", type=Path, help="keep the stores here for the next run, and time no add")
    given = parser.parse_args()
    print(f"{machine()}. Size: {given.size:,}.", flush=True)
    words = " ".join(titles()).split()
    facts = [fact_with_text(number, words) for number in range(given.size)]
    with scratch() as temporary:
        folder = (given.folder or temporary) / str(given.size)
        is_built = (folder / "built").exists()
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Graphknow(folder)) as ours, closing(Fluree(folder)) as theirs:
            if not is_built:
                fill((ours, theirs), facts)
                theirs.ledger.set_full_text([FIELD + "text"])
                (folder / "built").touch()
            text_search(ours, theirs, facts)
            if not given.folder:
                adding(ours, theirs, given.size, words)


if __name__ == "__main__":
    main()
