import pytest
from cli_runner import invoke

from graphknow import Conflict, Denied, Invalid, LimitExceeded, NotFound

UNITS = """<urn:x:Stock> sh:targetClass type:stock ;
    sh:property [ sh:path (gk:payload :units) ; sh:minCount 1 ; sh:minInclusive 0 ] ."""


def stock(payload, **more):
    return {"semantic_type": "stock", "payload": payload, **more}


def on_stock(constraints):
    return f"[] sh:targetClass type:stock ; {constraints} ."


def test_adding_tells_what_is_broken_and_gates_from_then_on(kg):
    ids = [kg.add(stock({"units": units})).id for units in (-1, [-2, -3], 4, -5)]
    kg.retract(ids[3])
    added = kg.shapes.add(text=UNITS, name="stock")
    assert (added.outcome, added.broken, added.targets) == ("added", 2, ("urn:graphknow:type:stock",))
    assert any(
        example.startswith(f"payload.units of {ids[0]}: -1 is not at least 0") for example in added.examples
    )
    with pytest.raises(Invalid) as refusal:
        kg.as_agent("a").add(stock({"units": -1}))
    assert str(refusal.value) == (
        "payload.units: -1 is not at least 0 (sh:minInclusive in urn:x:Stock). Give a value in range."
    )
    assert kg.shapes.remove("stock").text == UNITS
    assert kg.add(stock({"units": -1})) and kg.shapes.list() == []


def test_a_name_is_replaced_only_by_shapes_for_the_same_things(kg):
    kg.shapes.add(text=UNITS, name="rules")
    assert kg.shapes.add(text=UNITS, name="rules").outcome == "unchanged"
    assert (
        kg.shapes.add(text=UNITS.replace("Inclusive 0", "Inclusive -5"), name="rules").outcome == "replaced"
    )
    kg.add(stock({"units": -1}))
    with pytest.raises(Conflict, match="shapes for other things"):
        kg.shapes.add(text="[] sh:targetClass type:other ; sh:class type:x .", name="rules")
    with pytest.raises(Conflict, match="under the name 'rules'"):
        kg.shapes.add(text="<urn:x:Stock> a sh:NodeShape ; sh:deactivated true .", name="other")
    for text in (
        "gk:FactShape a sh:NodeShape ; sh:deactivated true .",
        "gk:FactShape sh:deactivated true ." + UNITS,
        "<urn:x:Stock> sh:deactivated true ." + on_stock("sh:class type:x"),
    ):
        with pytest.raises(Conflict):
            kg.shapes.add(text=text, name="other")


def test_one_file_uses_the_shapes_of_another(kg):
    user = on_stock("sh:property [ sh:path gk:payload ; sh:node <urn:x:Named> ]")
    with pytest.raises(Invalid, match="urn:x:Named is used, but not defined"):
        kg.shapes.add(text=user)
    kg.shapes.add(text="<urn:x:Named> sh:property [ sh:path :name ; sh:minCount 1 ] .", name="library")
    kg.shapes.add(text=user, name="user")
    with pytest.raises(Invalid, match=r"^payload.name: needs at least 1"):
        kg.add(stock({}))
    with pytest.raises(Conflict, match="'user' uses urn:x:Named"):
        kg.shapes.remove("library")


@pytest.mark.local_only
def test_only_the_operator_changes_shapes(kg):
    kg.shapes.add(text=UNITS, name="stock")
    agent = kg.as_agent("a").shapes
    for change in (
        lambda: agent.add(text=UNITS),
        lambda: agent.add("/no/file.ttl"),
        lambda: agent.remove("stock"),
    ):
        with pytest.raises(Denied):
            change()
    assert [each.name for each in agent.list()] == ["stock"]
    with pytest.raises(NotFound, match="Did you mean stock"):
        kg.shapes.remove("stok")


def test_only_a_violation_refuses(kg):
    kg.shapes.add(
        text=on_stock("sh:property [ sh:path gk:subject ; sh:minCount 1 ; sh:severity sh:Warning ]")
    )
    kg.add(stock({}))
    report = kg.validate()
    assert report.conforms and [each.severity for each in report.results] == ["Warning"]


@pytest.mark.parametrize(
    ("constraints", "payload", "told"),
    [
        ("sh:property [ sh:path :units ; sh:minCount 1 ]", {"units": 1}, "its path is (gk:payload :units)"),
        (
            "sh:property [ sh:path (gk:payload :n) ; sh:datatype xsd:decimal ]",
            {"n": 1.5},
            "1.5 is an xsd:double, not xsd:decimal",
        ),
        (
            "sh:property [ sh:path gk:subject ; sh:minCount 1 ; sh:message 'Name the {site}.' ]",
            {},
            "Name the {site}.",
        ),
        (
            "sh:property [ sh:path gk:payload ; sh:node [ sh:closed true ] ]",
            {"odd key": 1},
            "payload.'odd key': is not a field",
        ),
        (
            "sh:property [ sh:path (gk:payload :lines) ; "
            "sh:node [ sh:property [ sh:path :n ; sh:in (1 2) ] ] ]",
            {"lines": [{"n": 1}, {"n": "\x1b"}]},
            "payload.lines[1].n: '\\x1b' is not one of 1, 2",
        ),
    ],
)
def test_a_refusal_names_the_field_and_the_cure(kg, constraints, payload, told):
    kg.shapes.add(text=on_stock(constraints))
    with pytest.raises(Invalid) as refusal:
        kg.add(stock(payload))
    assert told in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (on_stock("sh:property [ sh:path :a ; sh:mincount 1 ]"), "Did you mean sh:minCount"),
        (on_stock("sh:nodeKind sh:Iri"), "Did you mean sh:IRI"),
        (on_stock("sh:class type:a ; sh:severity sh:Violaton"), "Did you mean sh:Violation"),
        (on_stock("sh:datatype xsd:datetime"), "Did you mean xsd:dateTime"),
        (on_stock("sh:property [ sh:path (gk:paylod :a) ; sh:maxCount 1 ]"), "Did you mean gk:payload"),
        ("@prefix sh: <https://www.w3.org/ns/shacl#> ." + UNITS, "not in SHACL's namespace"),
        (on_stock("sh:rule [ ]"), "would not run"),
        (on_stock("sh:property [ sh:minCount 1 ]"), "has no sh:path"),
        (on_stock("sh:minCount 1"), "sh:path"),
        (on_stock("sh:property [ sh:path :a ; sh:minCount '1' ]"), "sh:minCount"),
        (on_stock("sh:in 1, 2"), "sh:in"),
        (on_stock("sh:in :a"), "sh:in"),
        (on_stock("sh:closed 'true'"), "sh:closed"),
        (on_stock("sh:property [ sh:path 'a' ]"), "path"),
        (on_stock("sh:property [ sh:path (:a) ]"), "path"),
        (on_stock("sh:pattern '('"), "pattern"),
        (on_stock("sh:node 5"), "5"),
        (on_stock("sh:sparql [ sh:select 'SELEC' ]"), "cannot be run"),
        (on_stock("sh:sparql [ sh:select 'SELECT $this { $this ex:a 1 }' ]"), "Unknown namespace prefix"),
        (on_stock("sh:sparql [ sh:message 'no query' ]"), "sh:select"),
        (on_stock("sh:hasValue <<( :a :b :c )>>"), "triple terms"),
        (on_stock("sh:path _:p") + "_:p sh:inversePath _:p .", "holds itself"),
        (on_stock("sh:in _:list") + "_:list rdf:first 1 ; rdf:rest _:list .", "sh:in"),
        ("\n\n[] sh:targetClass", "line 3"),
        (":a :b :c .", "no shape"),
        ("", "no shape"),
        ("\ud800", "surrogate"),
        (5, "Turtle"),
    ],
)
def test_shapes_that_would_not_do_what_they_say_are_refused(kg, text, cause):
    with pytest.raises(Invalid, match=cause):
        kg.shapes.add(text=text, validate_only=True)
    assert kg.shapes.list() == []


@pytest.mark.parametrize(
    "text",
    [
        on_stock("sh:not [ " * 3000 + "sh:class :c" + " ]" * 3000),
        on_stock("sh:path " + "[ sh:zeroOrOnePath " * 3000 + ":a" + " ]" * 3000),
        on_stock("sh:hasValue " + "<<( :a :b " * 20_000 + ":c" + " )>>" * 20_000),
        "".join(f":s{n} a sh:NodeShape ; sh:and (:s{n + 1} :s{n + 1} :s{n + 1}) ." for n in range(20))
        + ":s20 sh:class :c .",
        "#" * 2**23,
    ],
    ids=["shapes", "paths", "triple terms", "doubling", "length"],
)
def test_deep_and_huge_shapes_are_refused(kg, text):
    with pytest.raises(LimitExceeded):
        kg.shapes.add(text=text, validate_only=True)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (on_stock("sh:property [ sh:path [ sh:inversePath :of ] ; sh:minCount 1 ]"), "backwards"),
        (
            on_stock("sh:property [ sh:path (gk:payload [ sh:oneOrMorePath :in ]) ; sh:minCount 1 ]"),
            "any length",
        ),
        (
            ":s sh:targetClass type:stock ; sh:class :c ; sh:property [ sh:path :in ; sh:node :s ] .",
            "refers to itself",
        ),
        (
            on_stock(
                "sh:sparql [ sh:select 'SELECT $this { $this gk:payload ?p FILTER NOT EXISTS { "
                "?p :a ?a } }' ]"
            ),
            "runs SPARQL",
        ),
        (
            on_stock("<urn:x#never> 1")
            + "<urn:x:Never> a sh:ConstraintComponent ; sh:parameter [ sh:path <urn:x#never> ] ; "
            "sh:validator [ a sh:SPARQLAskValidator ; sh:ask 'ASK { FILTER(isLiteral($value)) }' ] .",
            "runs SPARQL",
        ),
    ],
)
def test_shapes_that_could_read_the_whole_store_are_validate_only(kg, text, why):
    with pytest.raises(Invalid, match=f"{why}.*validate_only=True"):
        kg.shapes.add(text=text)
    assert kg.shapes.add(text=text, validate_only=True).validate_only
    fact = kg.add(stock({}))
    report = kg.validate()
    assert not report.conforms and {each.id for each in report.results} == {fact.id}


def test_the_commands(kg, tmp_path):
    file = tmp_path / "stock.TTL"
    file.write_bytes(b"\xef\xbb\xbf" + UNITS.replace("\n", "\r\n").encode())
    kg.add(stock({"units": -1}))
    added = invoke("shapes", "add", file, store=kg.path).out
    assert added.startswith("Added the shapes stock, for type:stock.\nAlready broken by 1 stored node.")
    assert invoke("shapes", "add", file, "--json", store=kg.path).json["outcome"] == "unchanged"
    assert "every write" in invoke("shapes", "list", store=kg.path).out
    file.write_text("[] sh:targetclass :a .")
    refused = invoke("shapes", "add", file, store=kg.path)
    assert refused.code == 1 and f"{file}: sh:targetclass" in refused.err
    assert invoke("shapes", "remove", "stock", store=kg.path).code == 0
    assert invoke("shapes", "list", "--json", store=kg.path).json == []


@pytest.mark.parametrize("bound", ["0.1", "0.1e0"])
def test_a_double_meets_the_bound_that_is_written_like_it(kg, bound):
    limits = f"sh:minInclusive {bound} ; sh:maxInclusive {bound}"
    kg.shapes.add(text=on_stock(f"sh:property [ sh:path (gk:payload :n) ; {limits} ]"))
    kg.add(stock({"n": 0.1}))
    for value in (0.10000000000000002, True, 10**30):
        with pytest.raises(Invalid):
            kg.add(stock({"n": value}))
