import random
import string
from itertools import combinations

import listings
import pytest

from graphknow.features.entities import new_names, similar
from graphknow.model.iri import entity_iri

ALIKE = [
    ("acme", "ACME"),
    ("Acme Corp.", "acme_corporation"),
    ("Société Générale S.A.", "societe-generale"),
    ("OpenAI", "Open AI, Inc."),
    ("IBM", "International Business Machines Corp"),
    ("BBC", "The British Broadcasting Corporation"),
    ("J. Smith", "John Smith"),
    ("Smith, John", "John Smith"),
    ("John F. Kennedy", "John Kennedy"),
    ("Microsoft", "Mircosoft"),
    ("Müller GmbH & Co. KG", "Mueller"),
    ("ПАО Газпром", "Gazprom"),
    ("株式会社トヨタ", "トヨタ"),
    ("华为技术有限公司", "华为技术"),
    ("Ｓｏｎｙ", "Sony"),
    ("warehouse-07", "Warehouse 7"),
]
UNLIKE = [
    ("warehouse-17", "warehouse-18"),
    ("Plant A", "Plant B"),
    ("C++", "C#"),
    ("Acme Ltd", "Apex Ltd"),
    ("John Smith", "Jane Smith"),
    ("张伟", "张文"),
    ("Bank of America", "Bank of Ireland"),
]


def note(subject, **payload):
    return {"semantic_type": "note", "subject": subject, "payload": payload}


def pairs(found):
    return {frozenset(each.names) for each in found}


def test_spellings(kg):
    kg.add_many([note(name) for pair in ALIKE + UNLIKE for name in pair])
    found = pairs(kg.entities.similar())
    for pair in ALIKE + UNLIKE:
        iris = frozenset(map(entity_iri, pair))
        assert (iris in found) == (iris in pairs(kg.entities.similar(pair[0]))) == (pair in ALIKE), pair


def test_labels_and_shared_values(kg):
    kg.add_many([note("a", email="x@y.org", city="Oslo"), note("b", email="X@y.org"), note("c", city="Oslo")])
    kg.put({"@id": "https://example.org/Q95", "rdfs:label": "Globex Inc"})
    kg.relate("globex", "based_in", "oslo")
    assert [(each.names, each.reasons) for each in kg.entities.similar()] == [
        (
            ("https://example.org/Q95", "iri://entity/globex"),
            ('by label, "Globex Inc" and "globex": the same but for the legal form',),
        ),
        (("iri://entity/a", "iri://entity/b"), ('both have email "x@y.org"',)),
    ]


def test_merged_and_hidden_names_are_no_candidates(kg):
    kg.add_many([note("acme"), note("ACME")])
    kg.as_agent("ann").add(note("Acme Inc"), graph="private")
    assert len(kg.as_agent("bob").entities.similar()) == 1
    kg.entities.merge("ACME", into="acme")
    assert kg.as_agent("bob").entities.similar() == []
    assert [each.names[1] for each in kg.entities.similar("ACME")] == [entity_iri("Acme Inc")]


@pytest.mark.slow
def test_comparisons_are_few_for_each_name(kg, monkeypatch):
    chance, compared = random.Random(1), []
    names = ["".join(chance.choices(string.ascii_lowercase, k=7)) + " Systems Ltd" for _ in range(2000)]
    kg.add_many([note(name) for name in names])
    likeness = similar.likeness
    monkeypatch.setattr(similar, "likeness", lambda *pair: compared.append(pair) or likeness(*pair))
    kg.add(note(names[0].upper()))
    assert kg.entities.similar()[0].names == (entity_iri(names[0].upper()), entity_iri(names[0]))
    assert len(compared) < len(names)


def test_a_write_tells_of_a_new_name_that_resembles_a_known_one(kg):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.relate("bolt", "supplies", "acme")
    ann.add(note("Globex"), graph="private")
    ann.add(note("Acme Inc"), graph="private")
    acme, new = entity_iri("acme"), entity_iri("Acme Inc")
    assert bob.add(note("globex")).similar == ()
    assert bob.add(note("Acme Inc")).to_json()["similar"][0]["names"] == [new, acme]
    assert bob.add(note("Acme Inc")).similar == bob.add(note("acme")).similar == ()
    assert pairs(bob.relate("cy", "owns", "BOLT").similar) == {frozenset(map(entity_iri, ("BOLT", "bolt")))}
    assert len(bob.put({"@id": "iri://entity/Bolt-Ltd", "@type": "Firm"}).similar) == 2
    assert len(bob.add_many([note("Initech"), note("Initech LLC")]).similar) == 1


def test_a_known_name_is_not_looked_up_until_it_is_erased(kg, monkeypatch):
    kg.add(note("acme"))
    written = [kg.add(note("ACME")) for _ in range(2)]
    with monkeypatch.context() as patched:
        patched.setattr(new_names.spellings, "under", None)
        written.append(kg.add(note("ACME")))
    assert [len(each.similar) for each in written] == [1, 0, 0]
    kg.erase(*(each.id for each in written))
    assert len(kg.add(note("ACME")).similar) == 1


def test_two_catalogues_are_matched_field_by_field(kg):
    rows = listings.shops(80)
    kg.add_many([note(f"{shop}/{at}", **payload) for at, (_, shop, payload) in enumerate(rows)])
    names = [(key, entity_iri(f"{shop}/{at}")) for at, (key, shop, _) in enumerate(rows)]
    true = {frozenset((a, b)) for (key, a), (other, b) in combinations(names, 2) if key == other}
    found = kg.entities.similar()
    assert len(pairs(found) ^ true) <= 2 < len(true)
    assert "their values are" in found[0].reasons[0]
    assert kg.entities.similar(found[0].names[0]) == found[:1]


def test_the_same_words_about_two_things_do_not_make_them_one(kg):
    for agent, name in (("ann", "hamburg"), ("bob", "osaka")):
        kg.as_agent(agent).add(note(name, title="Regional warehouse", text="It is closed for repairs."))
    assert kg.entities.similar() == []
