"""Measures how much of a question's evidence `search` and `recall` find, with the default settings.

Needs the `bench` extra, and GRAPHKNOW_TEST_DATA for LoCoMo's conversations and Brick's building. The rows
with a model need the `semantic` extra too.
"""

import argparse
import json
import os
import random
import sys
from collections import defaultdict
from hashlib import sha256
from pathlib import Path
from statistics import mean

import bm25s
import numpy as np
import pyoxigraph as ox
import Stemmer
from harness import report

import graphknow
from graphknow.features.facts.add import relation
from graphknow.model.ids import SHORTEST, digits_of
from graphknow.model.text.words import last_part, spaced_out

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# The weights of the ranking were chosen on these conversations alone.
TUNED_ON = ("26", "30", "41")
TWO_HOP_QUESTIONS = 300
# The answer must fit the budget, so a question has at most so many paths.
MOST_PATHS = 4


def four_characters(text):
    return -(-len(text) // 4)


def lines(file):
    return list(map(json.loads, file.read_bytes().splitlines()))


def embedder(cache):
    """Embeds each text once, and keeps its vector in the folder `cache`."""
    cache.mkdir(parents=True, exist_ok=True)
    models = []

    def embed(texts):
        files = {text: cache / f"{sha256(text.encode()).hexdigest()}.npy" for text in texts}
        if new := [text for text, file in files.items() if not file.exists()]:
            from sentence_transformers import SentenceTransformer

            models[:] = models or [SentenceTransformer(MODEL, device="cpu")]
            for text, vector in zip(new, models[0].encode(new, normalize_embeddings=True), strict=True):
                np.save(files[text], vector)
        return np.array([np.load(files[text]) for text in texts])

    return embed


def rankers(kg, messages, embed):
    """Each way to choose turns for a question. The peers see a turn with its speaker's name."""
    ids = np.array([message["fact_id"] for message in messages])
    texts = [f"{message['name']}: {message['content']}" for message in messages]
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize(texts, **options), show_progress=False)

    def by_bm25s(question):
        return ids[index.retrieve(bm25s.tokenize([question], **options), k=10, show_progress=False)[0][0]]

    def search(semantic):
        return lambda question: [hit.id for hit in kg.search(question, semantic=semantic)]

    def recall(semantic, count):
        def chosen(question):
            text = kg.recall(question, 1000, count_tokens=count, semantic=semantic)
            return [id for id in ids if f"[{short[id]}" in text]

        return chosen

    short = {id: digits_of(id)[:SHORTEST] for id in ids}
    found = {
        "Top 10: `search`": search(False),
        "Top 10: bm25s": by_bm25s,
        "1,000 tokens of four characters: `recall`": recall(False, four_characters),
        "1,000 tokens by the default estimate: `recall`": recall(False, None),
    }
    if embed:
        vectors = embed(texts)
        kg.semantic.update()
        found["Top 10: `search` with MiniLM"] = search(True)
        found["Top 10: MiniLM alone"] = lambda question: ids[np.argsort(-vectors @ embed([question])[0])[:10]]
        found["1,000 tokens of four characters: `recall` with MiniLM"] = recall(True, four_characters)
    return found


def conversations(folder, embed):
    shares = defaultdict(lambda: ([], []))
    for file in sorted(folder.glob("*.messages.jsonl")):
        name = file.name.partition(".")[0]
        messages, questions = lines(file), lines(folder / f"{name}.questions.jsonl")
        with graphknow.open(embedder=embed) as kg:
            kg.add_messages(messages)
            for ranker, choose in rankers(kg, messages, embed).items():
                for each in questions:
                    chosen = set(choose(each["question"]))
                    shares[ranker][name not in TUNED_ON].append(mean(id in chosen for id in each["evidence"]))
    rows = [
        [ranker, *(f"{mean(each):.3f}" for each in (*parts, parts[0] + parts[1]))]
        for ranker, parts in shares.items()
    ]
    tuned, others = map(len, next(iter(shares.values())))
    report(["Share of the evidence", f"Tuned on ({tuned})", f"Held out ({others})", "All"], rows)


def two_hop_questions(links):
    """Questions that follow two links, in either direction, from a node. Each comes with one of its paths."""
    steps = defaultdict(list)
    for link in links:
        subject, predicate, value = link
        steps[subject].append((predicate, True, value, link))
        steps[value].append((predicate, False, subject, link))
    chance, questions, nodes = random.Random(1), {}, sorted(steps)
    while len(questions) < TWO_HOP_QUESTIONS:
        start = chance.choice(nodes)
        first = chance.choice(steps[start])
        second = chance.choice(steps[first[2]])
        middles = [step[2] for step in steps[start] if step[:2] == first[:2]]
        paths = sum(step[:2] == second[:2] for middle in middles for step in steps[middle])
        if second[2] != start and paths <= MOST_PATHS:
            one, two = (spaced_out(step[0]).lower() for step in (first, second))
            middle = f"the thing that {start} {one}" if first[1] else f"the thing that {one} {start}"
            questions[f"{middle} {two} what?" if second[1] else f"What {two} {middle}?"] = first[3], second[3]
    return questions


def has_link(text, link):
    """Whether a line has the link, as an arrow in either direction or among a node's own triples."""
    subject, predicate, value = link
    for line in text.splitlines():
        words = [word.strip('<->[]{}",:').rpartition(":")[2] for word in line.split()]
        arrows = [
            (a, p, b) if raw.endswith(">") else (b, p, a)
            for a, p, b, raw in zip(words, words[1:], words[2:], line.split()[1:], strict=False)
            if raw[0] in "<-"
        ]
        if link in arrows or (words[1:2] == [subject] and "{" in line and {predicate, value} <= {*words}):
            return True
    return False


def building(file):
    triples = [triple for triple in ox.parse(path=file) if isinstance(triple.object, ox.NamedNode)]
    named = sorted(tuple(last_part(term.value) for term in triple.triple) for triple in triples)
    questions = two_hop_questions([link for link in named if link[1] not in ("type", "hasTag")])
    rows = []
    for form in ("Relations", "Loaded RDF"):
        with graphknow.open() as kg:
            if form == "Relations":
                kg.add_many(
                    relation(subject, predicate, value, False, {}) for subject, predicate, value in named
                )
            else:
                kg.load(file)
            rows.append([form])
            for count in (four_characters, None):
                both = [
                    all(has_link(text, link) for link in path)
                    for question, path in questions.items()
                    for text in [kg.recall(question, 500, count_tokens=count)]
                ]
                rows[-1].append(f"{mean(both):.3f}")
    report(
        [f"Both hops in 500 tokens ({len(questions)})", "Of four characters", "By the default estimate"], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=Path, help="add the rows with a model, and keep its vectors here")
    cache = parser.parse_args().vectors
    data = Path(os.environ.get("GRAPHKNOW_TEST_DATA") or sys.exit(__doc__), "data")
    conversations(data / "locomo", cache and embedder(cache))
    building(data / "brick/soda_hall.ttl")


if __name__ == "__main__":
    main()
