"""Times `search` beside Fluree's full-text search, `add` with its index, and vectors beside exact search.

Needs the `bench` and `semantic` extras, and GRAPHKNOW_TEST_DATA for the paper titles that give the words.
"""

import itertools
import json
import os
import random
import statistics
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
from harness import duration, elapsed, fact, median_time, report, scratch, start, verdict
from peers import CONTEXT, SPARQL_PREFIXES, Fluree, Graphknow, document

from graphknow.features.search import embedding, hybrid, vectors
from graphknow.features.search.vectors import Embedder
from graphknow.model.context import FIELD
from graphknow.model.filters import Criteria
from graphknow.store.indexes import text_index
from graphknow.store.indexes import text_search as text_index_reader
from graphknow.store.indexes.indexing import LONGEST_TAIL
from graphknow.store.indexes.text_search import Corpus
from graphknow.store.indexes.vector_cache import Passage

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


def vector_search(kg, size, sentences):
    """Embedding every fact would take many minutes, so each vector is the mean of two real titles'."""
    model = embedding.DEFAULT_MODEL
    embedding.download(model)
    embed = embedding.loaded(model)
    random.Random(2).shuffle(sentences)
    asked, stored = sentences[:100], sentences[100:]
    questions, real = embed(asked), []
    each = elapsed(lambda: real.extend(embed(stored))) / len(stored)
    real = np.array(real)
    mixed = real[np.random.default_rng(3).integers(len(real), size=(2, size))].sum(axis=0)
    mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
    caller = kg._caller
    rows = []
    for name, matrix in {"Titles": real[:size], "Means of two titles": mixed}.items():
        file = Embedder(caller, embedding.Local(name)).file
        with caller.read() as view:
            corpus = Corpus(view)
            entries = corpus.between(0, view.seq)[: len(matrix)]
            passages = [Passage(entry, 0, "graph:facts", "") for entry in entries.tolist()]
            vectors.keep(file, view.seq, view.chain, passages, matrix)

            def ours(question, corpus=corpus, file=file):
                return list(hybrid.nearest(corpus, Criteria(), hybrid.Meaning(question, file), 50))[:10]

            def exact(question, matrix=matrix, entries=entries):
                return entries[np.argpartition(matrix @ question, -10)[-10:]].tolist()

            recall = statistics.mean(len({*ours(each)} & {*exact(each)}) / 10 for each in questions)
            times = [duration(median_time(search, questions)) for search in (ours, exact)]
            memory = [f"{size / 2**20:.1f} MiB" for size in (vectors.codes_of(matrix).nbytes, matrix.nbytes)]
        rows.append([name, f"{len(matrix):,}", f"{recall:.3f}", *times, *memory])
    report(["Vectors", "Count", "Recall of 10", "graphknow", "Exact, NumPy", "Memory", "Exact, memory"], rows)
    one = median_time(lambda text: embed([text]), asked[:20])
    print(f"\nThe model takes {duration(one)} for a question, and {duration(each)} a title in batches.")


def main():
    size = start(__doc__, default=100_000)
    sentences = titles()
    words = " ".join(sentences).split()
    facts = [fact_with_text(number, words) for number in range(size)]
    with scratch() as folder, closing(Graphknow(folder)) as ours:
        with closing(Fluree(folder)) as theirs:
            fill((ours, theirs), facts)
            theirs.ledger.set_full_text([FIELD + "text"])
            text_search(ours, theirs, facts)
            adding(ours, theirs, size, words)
        if find_spec("sentence_transformers"):
            vector_search(ours.kg, size, sentences)


if __name__ == "__main__":
    main()
