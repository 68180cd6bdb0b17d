"""Inference against two oracles: owlrl for the axioms, and rules run naively on bare Oxigraph."""

import random
from collections import Counter

import owlrl
import pyoxigraph as ox
import pytest
import rdflib

from graphknow.sparql.inference import expansion
from graphknow.sparql.router import forced

pytestmark = pytest.mark.slow

EX = "http://example.org/"
NAMESPACES = {
    "e": EX,
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
}
PREFIXES = "".join(f"PREFIX {name}: <{iri}>\n" for name, iri in NAMESPACES.items())
CLASSES, PROPERTIES, NODES = (
    [f"e:{kind}{n}" for n in range(size)] for kind, size in zip("Cpn", (7, 6, 8), strict=True)
)
ABOUT_DATA = f"""FILTER(STRSTARTS(STR(?s), "{EX}n") && ?p != owl:sameAs)
FILTER(?p != rdf:type || STRSTARTS(STR(?o), "{EX}"))"""


def ontology(seed):
    pick = random.Random(seed)
    kinds = [
        (CLASSES, "rdfs:subClassOf", CLASSES, 6),
        (CLASSES, "owl:equivalentClass", CLASSES, 1),
        (PROPERTIES, "rdfs:subPropertyOf", PROPERTIES, 2),
        (PROPERTIES, "owl:equivalentProperty", PROPERTIES, 1),
        (PROPERTIES, "owl:inverseOf", PROPERTIES, 1),
        (PROPERTIES, "rdfs:domain", CLASSES, 2),
        (PROPERTIES, "rdfs:range", CLASSES, 2),
        (PROPERTIES, "a", ["owl:SymmetricProperty"], 1),
        (PROPERTIES, "a", ["owl:TransitiveProperty"], 2),
        (NODES, "owl:sameAs", NODES, 2 * (seed % 2)),
        (NODES, "a", CLASSES, 8),
        *((NODES, each, NODES, 3) for each in PROPERTIES),
    ]
    if seed % 5 == 0:
        kinds += [(CLASSES, "owl:sameAs", CLASSES, 1), (PROPERTIES, "owl:sameAs", PROPERTIES, 1)]
    lines = [
        f"{pick.choice(subjects)} {predicate} {pick.choice(objects)} ."
        for subjects, predicate, objects, most in kinds
        for _ in range(pick.randint(0, most))
    ]
    if seed % 4 == 0:
        lines += ["e:C0 rdfs:subClassOf _:b . _:b rdfs:subClassOf e:C1 . e:n0 a _:b ."]
    if seed % 3 == 0:
        lines += ["e:kindOf rdfs:subPropertyOf rdfs:subClassOf . e:C2 e:kindOf e:C3 ."]
        lines += ["e:member owl:inverseOf rdf:type . e:C2 e:member e:n1 ."]
    return PREFIXES + "\n".join(lines)


def by_owlrl(turtle):
    graph = rdflib.Graph().parse(data=turtle, format="turtle")
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    closure = ox.Store()
    for triple in graph:
        if all(isinstance(term, rdflib.URIRef) for term in triple) and not triple[2].endswith("#Thing"):
            closure.add(ox.Quad(*map(ox.NamedNode, triple)))
    return closure


def queries(seed):
    pick = random.Random(seed)
    yield from (f"SELECT * {{ ?s a {each} }}" for each in CLASSES)
    yield from (f"SELECT * {{ ?s {each} ?o }}" for each in PROPERTIES)
    yield f"SELECT * {{ ?s ?p ?o {ABOUT_DATA} }}"
    yield f'SELECT * {{ ?s rdfs:subClassOf ?o FILTER(?s != ?o && STRSTARTS(STR(?s), "{EX}") && isIRI(?o)) }}'
    yield f'SELECT * {{ ?s a ?c FILTER(STRSTARTS(STR(?s), "{EX}n") && isIRI(?c)) }}'
    for pattern in (
        "SELECT * {{ {n} {p} ?o }}",
        "SELECT * {{ ?s {p} {n} }}",
        "SELECT * {{ {n} a {c} }}",
        "SELECT * {{ ?s {p} ?s }}",
        "SELECT * {{ ?s {p} [ a {c} ] }}",
        "SELECT * {{ ?s {p}/^{q} ?o }}",
        "SELECT * {{ ?s ({p}/{q})+ ?o }}",
        "SELECT DISTINCT * {{ ?s {p}|^{q} ?o }}",
        "SELECT * {{ {n} ({p}|a)+ ?o FILTER(STRSTARTS(STR(?o), STR(e:))) }}",
        "SELECT * {{ ?s a {c} . ?s {p}* ?o }}",
        "SELECT * {{ ?s a {c} OPTIONAL {{ ?s {p} ?o }} }}",
        "SELECT * {{ ?s {p} ?o FILTER NOT EXISTS {{ ?o a {c} }} }}",
        "SELECT * {{ ?s {p} ?o MINUS {{ ?o {q} ?s }} }}",
        "SELECT * {{ VALUES ?s {{ {n} {n} }} ?s {p} ?o }}",
        "SELECT ?s (COUNT(?o) AS ?n) {{ ?s {p} ?o }} GROUP BY ?s",
        "SELECT (COUNT(*) AS ?n) {{ ?s {p} ?o . ?o {q} ?z }}",
    ):
        p, q = pick.sample(PROPERTIES, 2)
        yield pattern.format(n=pick.choice(NODES), c=pick.choice(CLASSES), p=p, q=q)


def ours(kg, query):
    rows = kg.query(PREFIXES + query, infer=True)
    return Counter(tuple(str(row.term(name)) for name in sorted(rows.variables)) for row in rows)


def theirs(store, query):
    rows = store.query(PREFIXES + query)
    names = sorted(each.value for each in rows.variables)
    return Counter(tuple(str(row[name]) for name in names) for row in rows)


def check_proofs(kg, stated, count, seed):
    """Each inferred triple has a proof, and what that ends in was stated."""
    triples = sorted(ours(kg, f"SELECT * {{ ?s ?p ?o {ABOUT_DATA} }}"))
    for value, predicate, subject in random.Random(seed).sample(triples, min(count, len(triples))):
        proof = kg.why(subject[1:-1], predicate[1:-1], value[1:-1])
        nodes = [proof.start, *proof.nodes]
        ends = [each for each in nodes if all(edge.dependent != each.id for edge in proof.edges)]
        assert ends
        assert all(each.triple in stated or "_:" in "".join(each.triple) for each in ends)


def stated_in(turtle):
    return {tuple(map(str, quad.triple)) for quad in ox.parse(turtle, ox.RdfFormat.TURTLE)}


@pytest.mark.parametrize("seed", range(16))
def test_the_axioms_give_owlrls_answers_on_both_engines(kg, seed, monkeypatch):
    if seed % 8 >= 6:
        monkeypatch.setattr(expansion, "_LONGEST_TABLE", 0)
    kg.load(text=(turtle := ontology(seed)), format="turtle")
    closure, on_columns = by_owlrl(turtle), 0
    for query in queries(seed):
        for engine in ("oxigraph", "columns"):
            with forced(engine):
                assert ours(kg, query) == theirs(closure, query), (engine, query)
                on_columns += kg.plan(PREFIXES + query, infer=True).engine == "columns"
    assert on_columns or seed % 8 >= 6
    check_proofs(kg, stated_in(turtle), 8, seed)


# In the order of their strata. None concludes an axiom, so owlrl can take turns with them.
RULES = [
    "CONSTRUCT { ?a e:p0 ?c } WHERE { ?a e:p1 ?b . ?b e:p0 ?c }",
    "CONSTRUCT { ?a e:p2 ?c } WHERE { ?a e:p2 ?b . ?b e:p2 ?c }",
    "CONSTRUCT { ?a a e:C0 . ?b e:p3 ?a } WHERE { ?a e:p4 ?b . ?b a e:C1 FILTER(isIRI(?b)) }",
    "CONSTRUCT { ?a e:p5 ?b } WHERE { { ?a e:p5+ ?b } UNION { ?b e:p0/e:p1 ?a } }",
    "CONSTRUCT { ?a a e:C4 } WHERE { ?a a e:C5 FILTER EXISTS { ?a e:p3 [] } }",
    "CONSTRUCT { ?a owl:sameAs ?b } WHERE { ?a e:p1 ?b . ?b e:p1 ?a . ?a a e:C6 }",
]
LAST = "CONSTRUCT { ?a e:lonely ?a } WHERE { ?a a e:C1 FILTER NOT EXISTS { ?a e:p0 [] } }"


def by_turns(turtle, rules):
    while True:
        closure = by_owlrl(turtle)
        new = {t for rule in rules for t in closure.query(PREFIXES + rule) if ox.Quad(*t) not in closure}
        if not new:
            return closure
        turtle += "".join(f"{each} .\n" for each in new)


@pytest.mark.parametrize("seed", range(2, 11))
def test_rules_reach_the_same_fixpoint_as_triples_come(kg, seed):
    pick = random.Random(seed)
    rules = pick.sample(RULES, 3)
    for number, rule in enumerate(rules):
        kg.rules.add(f"rule{number}", PREFIXES + rule)
    kg.rules.add("lonely", PREFIXES + LAST)
    kg.load(text=(turtle := ontology(seed)), format="turtle")
    for _ in range(3):
        closure = by_turns(turtle, rules)
        for query in [each for each in queries(seed) if "?p" not in each][::2]:
            assert ours(kg, query) == theirs(closure, query), query
        lonely = LAST.replace("CONSTRUCT { ?a e:lonely ?a }", "SELECT ?a")
        assert ours(kg, "SELECT * { ?a e:lonely ?a }") == theirs(closure, lonely)
        more = f"{pick.choice(NODES)} {pick.choice(PROPERTIES)} {pick.choice(NODES)} ."
        kg.load(text=PREFIXES + more, format="turtle")
        turtle += more
    check_proofs(kg, stated_in(turtle), 12, seed)


def test_brick_and_a_building(kg, shared):
    for name in ("Brick", "soda_hall"):
        kg.load(shared / f"data/brick/{name}.ttl")
    assert not kg.query("ASK { ?s a brick:Sensor }")
    for engine in ("oxigraph", "columns"):
        with forced(engine):
            assert len(sensors := kg.query("SELECT ?s { ?s a brick:Sensor }", infer=True)) == 502
            assert len(kg.query("SELECT * { ?a brick:isFedBy ?b }", infer=True)) == 484
            assert kg.plan("SELECT ?s { ?s a brick:Sensor }", infer=True).engine == engine
    assert "subclass" in kg.why(sensors[0]["s"], "a", "brick:Point").rules
