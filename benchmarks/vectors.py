"""Times the search among vectors beside an exact search, and measures how many of the nearest it finds.

Needs the `bench` and `semantic` extras, and GRAPHKNOW_TEST_DATA for the paper titles that it embeds.
"""

import random
import statistics

import numpy as np
from harness import duration, elapsed, median_time, report, start
from search import titles

import graphknow
from graphknow.features.search import embedding, hybrid, vectors
from graphknow.features.search.vectors import Embedder
from graphknow.model.filters import Criteria
from graphknow.store.indexes.text_search import Corpus
from graphknow.store.indexes.vector_cache import Passage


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
    with graphknow.open() as kg:
        kg.add_many({"semantic_type": "memo", "payload": {"n": number}} for number in range(size))
        vector_search(kg, size, titles())


if __name__ == "__main__":
    main()
