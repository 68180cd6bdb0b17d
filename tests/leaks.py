"""Two stores, alike but for what their outsiders may not read. No answer to an outsider may tell them apart.

Private content holds CONTENT, and private names (ids, graphs, types, agents) hold NAME. A test of another
interface calls `plant`, asks both stores the same thing, and gives the answers to `Twins.assert_alike`.
"""

import re
import shutil
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple

from conftest import Clock

import graphknow
from graphknow.model.context import RDFS

CONTENT, NAME = "topsecret", "covert"
# Each has a private graph of its own. "revoked" could read the secret graph, and did.
OUTSIDERS = ("stranger", "auditor", "revoked")

SPY, SECRET_GRAPH, SECRET_TYPE = "covert-agent", "graph:covert-team", "covert_type"
SECRET, SECRET_DRAFT, ERASED = "iri://covert/fact", "iri://covert/draft", "iri://covert/erased"
SECRET_DOCUMENT, SECRET_ENTITY = "iri://covert/plan", "iri://entity/covert-target"
SECRET_BRANCH = "covert-plan"
ROOT, RIVAL, QUOTING, PLAN = "iri://fact/root", "iri://fact/rival", "iri://fact/quoting", "iri://plan/open"
# Private, but a public fact names it as its source.
QUOTED = "iri://fact/quoted"
ACME = "iri://entity/acme"
# It stays beside the stores, with the private RDF in it.
RDF_FILE = "planted.ttl"
TABLE_FILE = "planted.csv"

SCHEMA = {"type": "object", "x-exclusive": ["limit"], "x-interval": "1d"}
SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <urn:graphknow:field:> .
<urn:shape:order> a sh:NodeShape ; sh:targetSubjectsOf :buyer ;
    sh:property [ sh:path :buyer ; sh:class <urn:graphknow:type:Company> ] ."""
LATE_SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <urn:graphknow:field:> .
<urn:shape:short> a sh:NodeShape ; sh:targetSubjectsOf :text ;
    sh:property [ sh:path :text ; sh:maxLength 17 ] ."""
# A change's key and position, which only the store's secret opens.
_SEALED = re.compile(r"(key\W+|position\W+)(?:[0-9a-f]{104}|[0-9a-f]{24})\b")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def quota(id, limit, text="calls a minute", sources=(), **more):
    made = {"fact_id": id, "semantic_type": "quota", "subject": "acme", "confidence": 0.7, "tags": ["api"]}
    provenance = {"source_fact_ids": list(sources)}
    return {**made, "payload": {"limit": limit, "text": text}, "provenance": provenance, **more}


def _load(handle, folder, turtle, graph, **options):
    file = folder / RDF_FILE
    file.write_text(f"@prefix : <urn:graphknow:field:> . @prefix e: <iri://entity/> . {turtle}")
    handle.load(file, graph, **options)


def _set_aside(handle, name, **filters):
    def fail(change):
        raise ValueError(change.fact.payload)

    handle.subscribe(name=name, after="start", timeout=0, attempts=1, **filters).run(fail)


def _public_facts(kg, folder):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    kg.agents.add("auditor", role="auditor")
    kg.schemas.add("quota", SCHEMA)
    kg.shapes.add(text=SHAPE, name="orders")
    kg.templates.add(text="# Everything.\nSELECT * { GRAPH ?g { ?s ?p ?o } }", name="everything")
    ann.add(quota(ROOT, 100))
    bob.add(quota(RIVAL, 50, sources=[ROOT]))
    bob.add(quota("iri://fact/copy", 100))
    ann.relate("acme", "located_in", "berlin", fact_id="iri://fact/located")
    kg.predicates.add("ceo", exclusive=True)
    ann.relate("acme", "ceo", "ada", valid_from="2020-01-01", fact_id="iri://fact/ceo")
    kg.rules.add("within", "CONSTRUCT { ?a :within ?b } WHERE { ?a :located_in/:part_of* ?b }")
    kg.predicates.add("within", inverse="seat")
    kg.policy.set(infer=False)
    kg.entities.merge("acme-inc", into="acme")
    ann.put({"@id": PLAN, "@type": "Plan", "status": "open", "dependencies": [ROOT, QUOTED]})
    _load(ann, folder, 'e:berlin :part_of e:germany ; :name "Berlin" .', "places", public=True)
    for name in OUTSIDERS:
        kg.as_agent(name).add(
            quota(f"iri://fact/{name}", 100, sources=[ROOT] * (name == "stranger")), "private"
        )


def _private_facts(kg, folder):
    """They touch the public ones in every way that could move a count, a score or a link."""
    spy, secret = kg.as_agent(SPY), f"{CONTENT} calls a minute"
    spy.graphs.grant(SECRET_GRAPH, "revoked", "write")
    spy.add(quota(SECRET, 7, secret, [ROOT], refutes=[ROOT], supports=[RIVAL], tags=[CONTENT]), SECRET_GRAPH)
    spy.add(quota(QUOTED, 8, secret, [ROOT, SECRET]), SECRET_GRAPH)
    spy.add(quota(SECRET_DRAFT, 9, secret, [ROOT]), draft=True)
    for name in ("covert", "hidden"):
        spy.prefixes.add(name, f"https://{CONTENT}.example/", SECRET_GRAPH)
    spy.add(quota(ERASED, 10, secret), "private")
    # Public facts will take these ids too.
    spy.add_many([quota(QUOTING, 12, secret, [ROOT]), quota("iri://fact/old", 13, secret)], "private")
    spy.add(quota("iri://covert/expired", 11, secret, ttl=1), "private")
    for number in range(4):
        copier = kg.as_agent(f"{SPY}-{number}")
        copier.add(quota(f"iri://covert/copy-{number}", 100, sources=[ROOT, RIVAL]), "private")
    # Enough to be listed in the indexes, and to shift the statistics of words.
    many = [quota(f"iri://covert/{n}", n, f"{CONTENT} calls {n}", subject=f"{NAME}-{n}") for n in range(130)]
    spy.add_many(many, "private")
    odd = {"semantic_type": SECRET_TYPE, "subject": SECRET_ENTITY, "payload": {CONTENT: {"@id": ACME}}}
    spy.add({"fact_id": "iri://covert/odd", **odd, "context": {"scenario": CONTENT}}, SECRET_GRAPH)
    spy.relate("acme", "located_in", "berlin", graph=SECRET_GRAPH, fact_id="iri://covert/located")
    spy.relate("berlin", "located_in", SECRET_ENTITY, graph=SECRET_GRAPH, fact_id="iri://covert/inside")
    # A successor under an alias, and a proposal.
    later = {"valid_from": "2022-01-01", "graph": SECRET_GRAPH, "fact_id": "iri://covert/ceo"}
    spy.relate("acme-inc", "ceo", SECRET_ENTITY, **later)
    spy.relate("acme-corp", "owl:sameAs", SECRET_ENTITY, graph=SECRET_GRAPH, fact_id="iri://covert/same")
    for status in ("open", CONTENT):
        spy.put(
            {"@id": SECRET_DOCUMENT, "@type": "Plan", "status": status, "dependencies": [PLAN]}, SECRET_GRAPH
        )
    spy.put({"@id": SECRET_ENTITY, "@type": "type:Company", "summary": secret}, "private")
    spy.put({"@id": "iri://entity/covert-firm", "@type": "type:Company"}, SECRET_GRAPH)
    rdf = f'e:berlin :part_of e:germany, <{SECRET_ENTITY}> ; :name "{CONTENT}" .'
    rdf += f"e:acme <http://www.w3.org/ns/prov#wasDerivedFrom> <{SECRET}> ."
    # Axioms that would draw conclusions from public triples.
    rdf += (
        f":located_in <{RDFS}range> <urn:graphknow:type:{SECRET_TYPE}> ; <{RDFS}subPropertyOf> :{CONTENT} ."
    )
    rdf += f"<urn:graphknow:type:quota> <{RDFS}subClassOf> <urn:graphknow:type:{SECRET_TYPE}> ."
    _load(spy, folder, rdf, SECRET_GRAPH)
    spy.registry.register(ACME, "covert-layer", graph=SECRET_GRAPH)


def _public_changes(kg, folder):
    ann, bob = kg.as_agent("ann"), kg.as_agent("bob")
    ann.add(quota(QUOTING, 100, sources=[QUOTED], subject="globex"))
    ann.put({"@id": PLAN, "@type": "Plan", "status": "done", "dependencies": [ROOT, QUOTED]})
    bob.feedback(ROOT, "verified", note="seen")
    bob.add(quota("iri://fact/old", 20, subject="initech"))
    ann.add(quota("iri://fact/heir", 20, sources=["iri://fact/old"], subject="initech"))
    bob.retract("iri://fact/old", "wrong")
    bob.intend("initech", "checking", ttl="30d")
    # In the full store, that takes in secrets that it may read for now.
    _set_aside(kg.as_agent("revoked"), "work", subject="acme")
    stranger = kg.as_agent("stranger")
    stranger.subscribe(name="work", after="start").close()
    stranger.shares.create("iri://fact/stranger", to="bob", ttl="30d")


def _private_changes(kg, folder):
    spy, revoked = kg.as_agent(SPY), kg.as_agent("revoked")
    revoked.feedback(SECRET, "challenged", note=CONTENT, evidence=ROOT)
    spy.retract(QUOTED, CONTENT)
    spy.retract(QUOTING, CONTENT, graph="private")
    kg.erase(ERASED)
    spy.intend(ACME, CONTENT, ttl="30d", graph=SECRET_GRAPH)
    spy.intend(SECRET_DOCUMENT, CONTENT, ttl="30d")
    kg.tokens.create(SPY)
    plan = spy.branch(SECRET_BRANCH)
    plan.add(quota("iri://covert/what-if", 1, f"{CONTENT} calls", supersedes=[RIVAL]))
    plan.relate("acme", "ceo", SECRET_ENTITY, valid_from="2021-01-01", fact_id="iri://covert/what-if-ceo")
    plan.put({"@id": PLAN, "@type": "Plan", "status": CONTENT})
    plan.retract(ROOT, CONTENT)
    _set_aside(spy, NAME, subject=SECRET_ENTITY)
    spy.shares.create(SECRET, to=f"{SPY}-0", ttl="30d")
    kg.as_agent(f"{SPY}-0").get(SECRET)
    # It fills whatever this process caches for an agent.
    assert revoked.search(CONTENT) and revoked.query(f"ASK {{ <{SECRET}> ?p ?o }}") and revoked.stats()
    assert revoked.why("acme", "within", SECRET_ENTITY)
    spy.graphs.revoke(SECRET_GRAPH, "revoked")


def _operators_work(kg, folder):
    kg.shapes.add(text=LATE_SHAPE, name="short", validate_only=True)
    kg.calibrate()


_STORY = (_public_facts, _private_facts, _public_changes, _private_changes, _operators_work)


class Twins(NamedTuple):
    """The operator's handles. At the time `midway`, the private facts stood and the grant still held."""

    full: graphknow.KnowledgeGraph
    bare: graphknow.KnowledgeGraph
    midway: datetime

    def comparable(self, answer):
        """An answer's text without what differs by chance: the store's folder, and random ids."""
        for kg in (self.full, self.bare):
            answer = answer.replace(str(kg.path), "STORE")
        return _SEALED.sub(r"\1SEALED", _RANDOM_ID.sub("UUID", answer))

    def assert_alike(self, full, bare, *, audits=False):
        """`audits` is for an auditor's reads of the system graphs: they show names, but no content."""
        full, bare = self.comparable(full), self.comparable(bare)
        alike = full.count(CONTENT) == bare.count(CONTENT) if audits else full == bare
        assert alike, "\n".join(unified_diff(bare.splitlines(), full.splitlines(), "bare", "full", n=2))


@contextmanager
def plant(folder: Path):
    """The story ends shortly before the real time, so a process with the real clock sees the same."""
    clock, began = Clock(), datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    clock.now = began
    # Both get one secret, and so the same ids for the same content.
    graphknow.open(folder / "full", clock=clock).close()
    shutil.copytree(folder / "full", folder / "bare")
    (folder / TABLE_FILE).write_text(f"id,name\n1,acme\n2,{SECRET_ENTITY}s\n")
    with ExitStack() as stack:
        full, bare = (
            stack.enter_context(graphknow.open(folder / each, clock=clock)) for each in ("full", "bare")
        )
        for chapter in _STORY:
            clock.advance(minutes=1)
            for kg in [full] if chapter in (_private_facts, _private_changes) else [full, bare]:
                chapter(kg, folder)
        clock.advance(minutes=1)
        yield Twins(full, bare, began + timedelta(minutes=3))
