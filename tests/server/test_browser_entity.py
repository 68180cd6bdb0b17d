"""The entity page and its parts, as HTML over HTTP."""

import pytest
from browsing import Html, address
from serving import served

import graphknow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entity")
    with graphknow.open(folder / "kg") as kg, served(kg) as server:
        ann = kg.as_agent("ann")
        kg.predicates.add("ceo", exclusive=True)
        ann.relate("acme", "ceo", "ada", valid_from="2019-05-01")
        ann.relate("acme-inc", "ceo", "ben", valid_from="2024-03-01")
        kg.entities.merge("acme-inc", into="acme")
        ann.relate("acme", "staff", 250)
        ann.relate("acme", "staff", 900, scenario="boom")
        ann.relate("acme", "supplies", "osaka")
        ann.retract(ann.relate("acme", "supplies", "atlantis").id)
        ann.relate("osaka", "located_in", "japan")
        for price, window in ((7, {"valid_to": "2020-12-31"}), (9, {"valid_from": "2021-01-01"})):
            payload = {"price": price, "from": {"@id": f"mill-{price}"}}
            ann.add({"semantic_type": "quote", "subject": "acme", "payload": payload, "context": window})
        for number in range(40):
            ann.relate(f"shop-{number}", "buys_from", "osaka")
        (folder / "more.ttl").write_text(
            '<iri://entity/acme> <http://www.w3.org/2000/01/rdf-schema#label> "Acme Corp." .'
        )
        kg.load(folder / "more.ttl", "loaded", public=True)
        kg.rules.add("sold", "CONSTRUCT { ?a :sells_in ?c } WHERE { ?a :trades ?b . ?b :within ?c }")
        kg.rules.add("size", "CONSTRUCT { ?a :size '12' } WHERE { ?a :trades ?b }")
        kg.predicates.add("within", transitive=True)
        ann.relate("globex", "trades", "lyon", confidence=0.9)
        ann.relate("lyon", "within", "france", confidence=0.8, fact_id="iri://fact/lyon")
        kg.as_agent("bob").relate("france", "within", "europe", confidence=0.6, graph="private")
        ann.relate("europe", "within", "earth", graph="private")
        client = server.client("bob")

        def read(path, **fields):
            response = client.get(address("/view" + path, **fields))
            assert response.status_code == 200, response.text
            return Html(response.text)

        yield read


def names(drawing):
    return [iri.removeprefix("iri://entity/") for iri in drawing.values("data-id")]


def test_values_are_those_that_hold_and_the_timeline_has_the_others(read):
    current, timeline = read("/values", id="acme-inc").text.split("What held when")
    for words in ("ceo ben by ann", "staff 250 by ann", "supplies osaka", "price: 9", "Acme Corp."):
        assert words in current
    assert not any(words in current for words in ("ada", "900", "atlantis", "price: 7", "sameAs"))
    assert "ada 2019-05-01 to 2024-03-01 ben from 2024-03-01" in timeline
    assert "price: 7 · from: entity:mill-7 until 2020-12-31" in timeline and "osaka" not in timeline

    current, _ = read("/values", id="acme", valid_at="2020-06-01").text.split("What held when")
    assert "ceo ada" in current and "price: 7" in current and "ben" not in current
    assert "acme → ceo → ada 2019-05-01 to 2024-03-01" in read("/values", id="ada").text
    assert "Aliases acme-inc" in read("/node", id="acme").text
    assert "alias of acme" in read("/node", id="acme-inc").text


def test_the_neighbourhood_has_the_links_that_hold_and_grows_by_what_is_expanded(read):
    assert sorted(names(read("/neighbourhood", id="acme"))) == ["acme", "ben", "mill-9", "osaka"]
    then = read("/neighbourhood", id="acme", valid_at="2020-06-01")
    assert sorted(names(then)) == ["acme", "ada", "mill-7", "osaka"]
    assert names(read("/neighbourhood", id="mill-9")) == ["mill-9", "acme"]
    # The many shops do not crowd out the one country, and what is not drawn is not expanded.
    wider = read("/neighbourhood", id="acme", expand="iri://entity/osaka iri://entity/ada")
    assert "japan" in names(wider) and len(names(wider)) == 20 and "17 of 42 links" in wider.text


def test_inferred_links_are_marked_and_explained(read):
    drawing = read("/neighbourhood", id="globex")
    assert names(drawing) == ["globex", "lyon", "europe", "france"]
    assert [each for each in drawing.values("class") if "arrow" in each] == [
        "arrow",
        *["arrow other inferred"] * 2,
    ]
    values = read("/values", id="globex")
    assert "trades lyon by ann" in values.text and "europe inferred: why?" in values.text
    europe, _, size = (read(link) for link in values.values("href") if link.startswith("/why"))
    for words in (
        "inferred by sold 0.60",
        "globex → trades → lyon fact by ann",
        "fact by bob",
        "The rule sold CONSTRUCT",
    ):
        assert words in europe.text
    assert "/node?id=iri://fact/lyon" in europe.values("href")
    assert "inferred by size 0.90" in size.text
