"""Every public operation, with the arguments that it is timed on."""

import math
from collections.abc import Callable
from typing import NamedTuple

from harness import fact_id, fact_time

from suite import preparing as p
from suite.data import CHAIN, HOT, RDF_GRAPH, SMALL_GRAPH, WORKER, chinese, document, large_payload

NOT_TIMED = {
    "as_agent": "it only makes a handle",
    **dict.fromkeys(("branch", "branches.create", "branches.diff", "branches.merge"), "see branches.py"),
    **dict.fromkeys(
        (f"branches.{name}" for name in ("drop", "get", "grant", "list", "revoke")),
        "it reads or writes one short table",
    ),
    "now": "it is part of every read",
    "refresh": "it is part of every read",
    **dict.fromkeys(
        ("prefixes.add", "prefixes.list", "prefixes.remove"), "it reads or writes one short table"
    ),
    "review": "it only wraps another write",
    "sparql.bind": "it only rewrites text",
    "sparql.head": "it is MCP's `query`",
    "sparql.mixed_scenarios": "it is part of the command's and MCP's `query`",
    "sparql.serialize": "it is the server's `query`",
    "templates.bind": "it is part of the server's `run`",
    "tokens.identify": "it is part of every request to the server",
    "close": "it is part of `open`",
    "semantic.enable": "it needs a model: benchmarks/search.py times search by meaning",
    "semantic.update": "it needs a model",
    "semantic.disable": "it needs a model",
}


class Case(NamedTuple):
    """`arguments(world)` is not timed. `grows` says why the time may grow, and `cap` is the largest size."""

    method: str
    arguments: Callable = lambda w: {}
    variant: str = ""
    operator: bool = False
    grows: str = ""
    cap: float = math.inf

    @property
    def cap_elsewhere(self):
        """What reads the whole store takes as long through any interface, so only the library goes far."""
        return self.cap if self.cap == math.inf else min(self.cap, 10_000)

    @property
    def name(self):
        return ", ".join(filter(None, (self.method, self.variant, self.operator and "as operator")))


def fixed(**arguments):
    return lambda w: arguments


def operator(*case, **options):
    return Case(*case, operator=True, **options)


def whole(*case, cap=100_000, **options):
    return Case(*case, grows="reads the store", cap=cap, **options)


_MILLION = 1_000_000
_OUTPUT = {"grows": "its output", "cap": _MILLION}

READS = [
    Case("open"),
    Case("open and query", p.point_query),
    Case("get", lambda w: {"id": w.id()}),
    Case("get", fixed(id=fact_id(0)), "large"),
    Case("at", lambda w: {"id": w.id()}, "then get"),
    Case("find", fixed(limit=20), "newest"),
    operator("find", fixed(limit=20), "newest"),
    Case("find", fixed(subject=HOT, limit=20), "hot subject"),
    Case("find", fixed(type="note", producer="agent-3", limit=3), "type and producer"),
    Case("find", lambda w: {"where": {"sku": f"SKU-{w.number() // 10}"}}, "field"),
    operator("find", lambda w: {"where": {"sku": f"SKU-{w.number() // 10}"}}, "field"),
    Case("find", lambda w: {"since": fact_time(n := w.number()), "until": fact_time(n + 20)}, "time"),
    Case("find", fixed(min_confidence=0.9, geo="Kenya", limit=5), "confidence and place"),
    Case("find", fixed(type="forecast", producer="agent-999", limit=3), "a quiet producer"),
    Case("find", fixed(tag="absent", limit=20), "a tag that nothing has"),
    Case("count", fixed(type="note"), "one type"),
    Case("table", fixed(type="note", limit=100), "100 rows"),
    Case("query", p.point_query, "point"),
    operator("query", p.point_query, "point"),
    Case(
        "query", lambda w: {"sparql": f'SELECT ?n {{ ?p :sku "SKU-{w.number() // 10}"; :units ?n }}'}, "join"
    ),
    whole(
        "query", fixed(sparql="SELECT ?t (COUNT(*) AS ?n) { ?f a ?t } GROUP BY ?t"), "GROUP BY", cap=_MILLION
    ),
    Case("run", fixed(template="lineage", params={"id": fact_id(CHAIN.stop - 1)})),
    Case("templates.run", fixed(name="root_sources", params={"id": fact_id(CHAIN.stop - 1)})),
    Case("templates.get", fixed(name="lineage")),
    Case("templates.list"),
    Case("frame", lambda w: {"id": f"iri://task/{w.number(43)}"}, "document"),
    Case("frame", fixed(id=fact_id(0), budget=500), "large, in a budget"),
    Case("frame", lambda w: {"id": f"iri://product/{w.number(0)}"}, "loaded RDF"),
    Case("describe", lambda w: {"iri": w.id()}, "fact"),
    Case("describe", fixed(iri=HOT), "hot subject", grows="the links that it counts"),
    Case("why_empty", fixed(type="forcast"), "type"),
    Case("why_empty", fixed(sparql="SELECT ?n { ?p :unitz ?n }"), "field", grows="loaded RDF, up to 1 MB"),
    Case("search", lambda w: {"text": str(w.number(40))}, "rare word"),
    Case("search", fixed(text="moving average"), "common words", grows="the matches that it ranks"),
    Case("search", fixed(text="供应商延迟"), "Chinese", grows="the matches that it ranks"),
    Case("recall", lambda w: {"text": str(w.number(40))}, "rare word"),
    Case("about", fixed(name=HOT), "hot subject", grows="the facts that it counts"),
    Case("entities.similar", fixed(limit=10), grows="the live records"),
    Case("semantic.status"),
    Case("lineage", lambda w: {"id": w.id(CHAIN.stop - 1), "depth": 9}, "9 steps"),
    Case("impact", lambda w: {"id": w.id(CHAIN.start), "depth": 9}, "9 steps"),
    Case("impact", fixed(id=fact_id(CHAIN.start)), "a chain of a tenth of the store", **_OUTPUT),
    Case("history", lambda w: {"iri": w.id()}, "fact"),
    Case("history", fixed(iri=f"iri://entity/{HOT}", limit=20), "hot subject"),
    Case("history", fixed(iri=RDF_GRAPH, limit=1), "graph"),
    Case("log", fixed(limit=20)),
    Case("log", fixed(actor="agent-999", limit=20), "a quiet actor"),
    Case("log", fixed(kind="rules", limit=20), "a rare kind"),
    Case("log", fixed(graph=SMALL_GRAPH, limit=1), "a quiet graph"),
    Case("registry.resolve", lambda w: {"iri": w.id()}),
    Case("registry.by_namespace", fixed(namespace="product", limit=20)),
    Case("registry.by_type", fixed(type="forecast", limit=20), "common"),
    Case("registry.by_type", fixed(type="Task", limit=20), "documents"),
    Case("registry.namespaces"),
    Case("entities.get", lambda w: {"name": w.name()}),
    Case("entities.proposals"),
    Case("predicates.list"),
    Case("rules.list"),
    Case("rules.inferred", lambda w: {"name": w.id()}),
    Case("why", lambda w: {"subject": w.id(), "predicate": "a", "object": "gk:Fact"}),
    Case("registry.is_valid_namespace", fixed(namespace="product")),
    Case("explain", lambda w: {"id": w.id(50)}),
    Case("believe", lambda w: {"type": "limit", "field": "limit", "subject": f"api-{w.number() // 100}"}),
    Case("conflicts.list", fixed(subject="api-0"), "one subject"),
    Case("conflicts.rivals", lambda w: {"id": w.id(50)}),
    Case("conflicts.get", lambda w: {"id": p.conflict(w)["id"]}),
    Case("policy.get"),
    Case("schemas.list"),
    Case("shapes.list"),
    Case("contexts.list"),
    Case("graphs.list"),
    operator("graphs.list"),
    Case("agents.list"),
    Case("whoami"),
    Case("plan", fixed(sparql="SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }")),
    Case("shares.list", lambda w: {"iri": w.worker.shares.create(**p.lent(w)).iri}),
    Case("shares.audit", lambda w: {"iri": p.borrowed(w)}),
    Case("intents"),
    operator("tokens.list"),
    Case("stats", fixed(graph=SMALL_GRAPH), "a small graph"),
    Case("validate", fixed(graph=SMALL_GRAPH), "a small graph"),
    Case("export", lambda w: {"path": w.folder / "out.nq", "graph": SMALL_GRAPH}, "a small graph"),
    Case("vault.export", lambda w: {"dir": w.folder / w.name(), "subject": "api-1"}),
    Case("duplicates", fixed(subject="api-1"), "one subject"),
    Case("stats", grows="the loaded RDF, and the records that have changed or expired"),
    whole("health"),
    whole("duplicates"),
    whole("duplicates", fixed(type="note", near=True), "near"),
    whole("registry.duplicates", cap=_MILLION),
    Case("conflicts.list", grows="its output", cap=100_000),
    Case("conflicts.list", fixed(possible=False), "declared", **_OUTPUT),
    Case("conflicts.list", fixed(type="limit"), "one type", **_OUTPUT),
    Case("believe", fixed(type="limit", field="limit"), "every subject", **_OUTPUT),
    Case("export", lambda w: {"path": w.folder / "out.nq"}, grows="its output", cap=100_000),
    whole("to_rdflib", cap=10_000),
    whole("validate", cap=1000),
    whole("backup", lambda w: {"path": w.folder / w.name()}, operator=True),
    whole("check", operator=True, cap=10_000),
]

WRITES = [
    Case("add", lambda w: {"fact": w.new_fact()}),
    Case("add", lambda w: {"fact": w.new_fact(), "graph": "private"}, "private"),
    Case("add", lambda w: {"fact": w.new_fact(subject=HOT)}, "hot subject"),
    Case("add", lambda w: {"fact": w.new_fact(payload={"text": chinese(w.number())})}, "Chinese"),
    Case("add", lambda w: {"fact": w.new_fact(payload=large_payload(w.number(), 100))}, "large"),
    Case("add", lambda w: {"fact": w.new_fact(supersedes=[w.added()])}, "superseding"),
    Case(
        "add", lambda w: {"fact": w.new_fact(provenance={"source_fact_ids": [w.id(29)]})}, "on a long chain"
    ),
    Case("add_many", lambda w: {"facts": [w.new_fact() for _ in range(20)]}, "20 facts"),
    Case("query", p.query_after_write, "after a write"),
    Case("relate", lambda w: {"subject": HOT, "predicate": "holds", "object": w.name()}),
    Case("put", lambda w: {"document": document(w.name())}),
    Case("put", lambda w: {"document": document("revised", w.name())}, "a new version"),
    Case("put_many", lambda w: {"documents": [document(w.name()) for _ in range(10)]}, "10 documents"),
    Case("publish", lambda w: {"id": w.added(draft=True)}),
    Case("retract", lambda w: {"id": w.added()}),
    Case("reaffirm", p.tainted),
    Case("merge_duplicates", p.twins),
    Case("feedback", lambda w: {"id": w.id(), "kind": "verified"}),
    operator("conflicts.resolve", p.conflict),
    operator("conflicts.reopen", lambda w: {"id": p.conflict(w, resolved=True)["id"]}),
    operator("load", lambda w: {"path": p.rdf_file(w), "graph": RDF_GRAPH}, "90 triples"),
    Case(
        "add_messages",
        lambda w: {"messages": [{"role": "user", "content": w.name()}], "conversation": "chat"},
    ),
    Case("add_text", lambda w: {"text": f"# Notes\n\n{w.name()}", "name": w.name()}),
    Case("add_table", p.table_file, "100 rows"),
    operator("update", p.update),
    operator("graphs.drop", p.loaded_graph),
    Case("vault.load", p.vault, "10 notes"),
    Case("registry.register", p.location),
    Case("registry.unregister", lambda w: p.done(w.worker.registry.register, a := p.location(w), *a)),
    operator("graphs.grant", p.grant),
    operator("graphs.revoke", lambda w: p.done(w.kg.graphs.grant, a := p.grant(w), *a)),
    operator("agents.add", lambda w: {"name": w.name()}),
    Case("shares.create", p.lent),
    Case("shares.resolve", lambda w: {"iri": p.borrowed(w)}),
    Case("shares.revoke", lambda w: {"id": w.worker.shares.create(**p.lent(w)).id}),
    Case("intend", lambda w: {"iri": f"iri://entity/{w.name()}", "purpose": "Counting"}),
    Case("intents.renew", p.intent),
    Case("intents.release", p.intent),
    Case("subscribe", p.one_change, "one change"),
    Case("subscriptions.list"),
    Case("subscriptions.set_aside", p.set_aside),
    Case("subscriptions.retry", p.set_aside),
    Case("subscriptions.dismiss", p.set_aside),
    Case("subscriptions.remove", p.set_aside),
    operator("tokens.create", fixed(agent=WORKER)),
    operator("tokens.revoke", lambda w: {"id": w.kg.tokens.create(WORKER).id}),
    operator("schemas.add", p.schema),
    operator("schemas.remove", lambda w: p.done(w.kg.schemas.add, p.schema(w), name="type")),
    whole("shapes.add", p.shapes, operator=True, cap=10_000),
    whole("shapes.remove", lambda w: p.done(w.kg.shapes.add, p.shapes(w), "name"), operator=True, cap=10_000),
    operator("contexts.add", p.context),
    operator("contexts.remove", lambda w: p.done(w.kg.contexts.add, p.context(w), "url")),
    operator("templates.add", p.template),
    operator("templates.remove", lambda w: p.done(w.kg.templates.add, p.template(w), "name")),
    operator("policy.set", p.policy),
    whole("calibrate", operator=True),
    operator("entities.merge", p.alias),
    operator("entities.split", p.merged),
    operator("entities.accept", lambda w: p.merged(w, w.worker)),
    whole("rules.add", p.rule, operator=True),
    whole("rules.remove", lambda w: p.done(w.kg.rules.add, p.rule(w), "name"), operator=True),
    whole("predicates.add", p.predicate, operator=True),
    whole("predicates.remove", lambda w: p.done(w.kg.predicates.add, p.predicate(w), "name"), operator=True),
    # Last, since every reader has to rebuild its graph afterwards.
    operator("prune", lambda w: {"older_than": "3650d"}, grows="the records that it looks at"),
    operator("forget", lambda w: {"name": "nobody"}, grows="the events that it reads", cap=10_000),
    operator("erase", lambda w: {"id": w.added()}, grows="the files that it rewrites", cap=10_000),
]

CASES = READS + WRITES
