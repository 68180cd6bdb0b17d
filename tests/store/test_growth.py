"""A question with a small answer costs no more in a larger store. Work is counted in SQLite's steps."""

import pytest

import graphknow
from graphknow.store import records
from graphknow.store.indexes import census, indexing, mentions

SIZES = 1000, 8000
QUESTIONS = {
    "get": lambda kg: kg.get("iri://fact/7"),
    "old confident facts": lambda kg: kg.find(min_confidence=0.9, limit=5),
    "old confident facts with a common tag": lambda kg: kg.find(min_confidence=0.9, tag="all", limit=2),
    "a common type by a quiet producer": lambda kg: kg.find(type="note", producer="ann"),
    "drafts": lambda kg: kg.find(state="draft"),
    "stats": lambda kg: kg.stats("facts"),
    "stats of a small graph": lambda kg: kg.stats("quiet"),
    "a misspelt field": lambda kg: kg.why_empty("ASK { ?s :nubmer ?o }"),
    "a misspelt type": lambda kg: kg.why_empty(type="Urgnt"),
    "a misspelt field of a second type": lambda kg: kg.why_empty(type="Urgent", where={"stpe": 1}),
    "documents by type": lambda kg: kg.registry.by_type("Task", limit=5),
    "loaded RDF by type": lambda kg: kg.registry.by_type("urn:Product", limit=5),
    "facts by type": lambda kg: kg.registry.by_type("note", limit=5),
    "namespaces": lambda kg: kg.registry.namespaces(),
    "declared conflicts": lambda kg: kg.conflicts.list(possible=False),
    "the history of a busy subject": lambda kg: kg.history("hub", limit=5),
    "the log of a quiet graph": lambda kg: kg.log(graph="quiet", limit=1),
    "the log of a busy actor": lambda kg: kg.log(actor="operator", limit=1),
}


def note(number, **fields):
    return {"semantic_type": "note", "payload": {"number": number}, "tags": ["all"], **fields}


def fill(kg, size, file):
    ann = kg.as_agent("ann")
    ann.add(note(0), "quiet")
    ann.add(note(0), draft=True)
    kg.schemas.add("quota", {"x-exclusive": ["number"]})
    ann.add_many(note(n, semantic_type="quota", subject="api") for n in range(2))
    ann.add_many(note(n, confidence=0.95) for n in range(100))
    file.write_text("".join(f"<iri://product/{n}> a <urn:Product> ." for n in range(size)))
    kg.load(file, "quiet-rdf", public=True)
    kg.put_many({"@id": f"iri://task/{n}", "@type": ["Task", "Urgent"], "step": n} for n in range(size // 4))
    link = {"predicate": {"@id": "urn:holds"}, "object": {"@id": "urn:part"}}
    kg.add_many(
        note(n, semantic_type="gk:Relation", subject=f"firm{n}", payload=link) for n in range(size // 4)
    )
    for _ in range(size // 1000):
        kg.add_many(map(note, range(mentions.BLOCK)))
        kg.erase(kg.add(note(0)).id)
    # Both stores end alike: with nothing unlisted, at the end of a block of the log.
    more = -(kg.log(limit=1)[0].seq + size + 1) % mentions.BLOCK
    kg.add_many(note(n, fact_id=f"iri://fact/{n}", subject="hub") for n in range(size + more))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, graphknow.open() as small, graphknow.open() as large:
        patch.setattr(indexing, "LONGEST_TAIL", 0)
        for kg, size in zip((small, large), SIZES, strict=True):
            fill(kg, size, tmp_path_factory.mktemp("rdf") / "products.ttl")
        yield small, large


def steps(kg, ask):
    count = []
    with kg._caller.read() as view:
        db = view.db
    db.set_progress_handler(lambda: count.append(1), 1)
    try:
        ask(kg)
    finally:
        db.set_progress_handler(None, 0)
    return len(count)


@pytest.mark.slow
@pytest.mark.parametrize("question", QUESTIONS)
def test_eight_times_the_store_is_little_more_work(stores, question, monkeypatch):
    monkeypatch.setattr(census, "_SAMPLED_PIECES", 2)
    ask = QUESTIONS[question]
    askers = [kg.as_agent("ann") for kg in stores]
    assert all(map(ask, askers))
    small, large = (steps(kg, ask) for kg in askers)
    assert 0 < large < 1.5 * small


def test_looking_for_mixed_scenarios_does_not_read_each_fact_that_has_one(kg):
    ann, counts = kg.as_agent("ann"), []
    for size in (100, 700):
        kg.add_many(note(n, context={"scenario": f"case {n % 3}"}) for n in range(size))
        ann.sparql.mixed_scenarios("ASK {}")
        counts.append(steps(ann, lambda kg: kg.sparql.mixed_scenarios("ASK {}")))
    assert 0 < counts[1] < 1.5 * counts[0]


def test_the_registry_does_not_read_the_rdf_that_updates_replaced(kg, tmp_path, monkeypatch):
    (tmp_path / "a.ttl").write_text("<iri://product/1> a <urn:Product> ; <urn:code> 0 .")
    kg.load(tmp_path / "a.ttl", "shop")
    for number in range(1, 6):
        old = "?product <urn:code> ?code"
        kg.update(
            f"DELETE {{ {old} }} INSERT {{ ?product <urn:code> {number} }} WHERE {{ {old} }}", graph="shop"
        )
    read, by_seqs = [], records.by_seqs
    monkeypatch.setattr(records, "by_seqs", lambda view, seqs: read.extend(seqs) or by_seqs(view, seqs))
    assert kg.registry.is_valid_namespace("product")
    # One piece is left of the file, and one holds the last code.
    assert len(read) == 2
