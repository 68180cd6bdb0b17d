"""What outsiders ask of the twin stores: of every public method, and of every command."""

from leaks import (
    ACME,
    CONTENT,
    ERASED,
    PLAN,
    QUOTED,
    QUOTING,
    RDF_FILE,
    RIVAL,
    ROOT,
    SECRET,
    SECRET_BRANCH,
    SECRET_DOCUMENT,
    SECRET_DRAFT,
    SECRET_ENTITY,
    SECRET_GRAPH,
    SECRET_TYPE,
    SPY,
    TABLE_FILE,
    quota,
)

from graphknow import Denied, Invalid, NotFound

# Stands for a path that does not exist yet. What is written there is part of the answer.
OUT = "OUT"
PRIVATE_IDS = (SECRET, SECRET_DRAFT, SECRET_DOCUMENT, ERASED, QUOTED)
IDS = (ROOT, RIVAL, QUOTING, PLAN, *PRIVATE_IDS)
NODES = (*IDS, ACME, "iri://entity/berlin", SECRET_ENTITY, SECRET + "#gk:payload")
GRAPHS = (SECRET_GRAPH, f"graph:agent/{SPY}", "graph:registry", "graph:sharing-audit")
LINKS = ("supports", "refutes", "refines", "supersedes")
FILTERS = (
    *({}, {"history": True}, {"state": "draft"}, {"state": "deprecated"}, {"min_confidence": 0.71}),
    *(
        {"type": SECRET_TYPE},
        {"type": "covert_typo"},
        {"producer": SPY},
        {"subject": "acme"},
        {"tag": CONTENT},
    ),
    *({"scenario": CONTENT}, {"graph": SECRET_GRAPH}, {"where": {"limit": 7}}, {"where": {"topsecre": 1}}),
    {"subject": "acme-inc", "valid_at": "2023-01-01"},
)
QUERIES = (
    "SELECT * { ?s ?p ?o }",
    "SELECT * { GRAPH ?g { ?s ?p ?o } }",
    "SELECT ?g { GRAPH ?g {} }",
    "SELECT ?s (SUM(?n) AS ?total) { ?f gk:subject ?s ; gk:payload/:limit ?n } GROUP BY ?s",
    "SELECT * { ?f gk:state ?state OPTIONAL { ?f gk:taintedBy ?cause } MINUS { ?f gk:tag [] } }",
    "SELECT (COUNT(*) AS ?n) { { SELECT ?s { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } } } }",
    "SELECT * { entity:acme (:located_in|:part_of|prov:wasDerivedFrom)+ ?far }",
    "SELECT * { ?a (^prov:wasDerivedFrom)* ?b }",
    "SELECT * { ?f a gk:Fact FILTER NOT EXISTS { GRAPH ?g { ?rival gk:refutes ?f } } }",
    f"SELECT * {{ ?f a type:{SECRET_TYPE} ; gk:payload/:topsecre ?x }}",
    f"ASK {{ GRAPH <{SECRET_GRAPH}> {{}} }}",
    f"DESCRIBE <{SECRET}> <{QUOTED}> <{ROOT}> entity:berlin",
    *(f"CONSTRUCT {{ ?s ?p ?o }} FROM <{graph}> {{ ?s ?p ?o }}" for graph in GRAPHS),
    *(f"SELECT * FROM NAMED <{graph}> {{ GRAPH ?g {{ ?s ?p ?o }} }}" for graph in GRAPHS),
    *(f"SELECT * {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}" for graph in GRAPHS),
)
TEMPLATES = {
    **{
        name: [{"id": id} for id in (ROOT, QUOTING, SECRET)] for name in ("impact", "lineage", "root_sources")
    },
    **{name: [{}] for name in ("duplicate_content", "duplicate_iris", "missing_sources", "tainted_facts")},
    "everything": [{}],
    "facts_by_agent": [{"agent": SPY}],
    "relation_facts": [{"subject": "acme"}],
    "shared_between": [{"source": SPY, "target": f"{SPY}-0"}],
    "who_read": [{"iri": SECRET}],
}
_PLANNED = (f"ASK {{ <{SECRET}> ?p ?o }}", f"SELECT * {{ ?f gk:subject <{SECRET_ENTITY}> }}", QUERIES[0])
INFERRING = (*QUERIES[:2], *QUERIES[3:7], "SELECT * { ?s a ?c }", "SELECT * { ?s :within ?o . ?o :seat ?x }")
TRIPLES = (
    *(("acme", "within", place) for place in ("berlin", "germany", SECRET_ENTITY)),
    ("berlin", "seat", "acme"),
    ("berlin", "a", SECRET_TYPE),
)
WORDS = (CONTENT, "calls a minute", "berlin", "covert", "topsecre")


def call(*arguments, **options):
    return arguments, options


def each(values, *arguments, **options):
    return [call(value, *arguments, **options) for value in values]


_ONCE = [call()]
_FILTERED = [call(**filters) for filters in FILTERS]
_SEARCHES = [*each(WORDS), *(call("calls", **filters) for filters in FILTERS)]
_WALKS = [*each(NODES), *each(IDS, follow=LINKS), call(ROOT, graph=GRAPHS[1])]
_BY_ID = [*each(IDS), call(ROOT, graph=GRAPHS[1]), call(SECRET, graph=SECRET_GRAPH)]
_TEMPLATE_RUNS = [(name, params) for name, runs in TEMPLATES.items() for params in runs]

# The operator gets another answer from each store to at least one of a method's calls.
READS = {
    "about": [
        *each(NODES, 2000, 3),
        call("acme", 90),
        call("berlin", infer=True),
        call("acme", valid_at="2020-01-01"),
    ],
    "entities.similar": [call(), *each(("acme", "Acme Inc", SECRET_ENTITY, SECRET_ENTITY + "-GmbH"))],
    "branches.diff": each((SECRET_BRANCH,)),
    "branches.get": each((SECRET_BRANCH, f"{SPY}/{SECRET_BRANCH}", "covert-plam")),
    "branches.list": _ONCE,
    "believe": [
        call("quota", "limit"),
        call("quota", "limit", "acme", method="dempster-shafer"),
        call("quota", "topsecre"),
        call("covert_typo", "limit"),
    ],
    # Its ids come from the stores.
    "conflicts.get": [],
    "conflicts.list": [call(), call(status="all"), *(call(fact=id) for id in IDS)],
    "conflicts.rivals": _BY_ID,
    "describe": [*each(NODES), *each(NODES, history=True), *each(GRAPHS)],
    "duplicates": [*_FILTERED[:1], *_FILTERED[4:], call(near=True), call(near=True, threshold=0.3)],
    "entities.proposals": [call(), call(limit=1)],
    "explain": _BY_ID,
    "export": [
        call(OUT, format="nq"),
        call(OUT, format="nq", history=True),
        call(OUT, format="nq", infer=True),
        *(call(OUT, graph, "nt") for graph in GRAPHS),
    ],
    "find": [
        *_FILTERED,
        call(type=SECRET_TYPE, infer=True),
        call(subject=SECRET_ENTITY, infer=True),
        call(limit=2),
        call(after=ROOT),
        call(after=SECRET),
        call(after=f"{SECRET} a b"),
    ],
    "count": [*_FILTERED, call(limit=2)],
    "prefixes.list": [call()],
    "table": [
        call("quota"),
        call("quota", history=True),
        call(SECRET_TYPE),
        call("quota", graph=SECRET_GRAPH),
    ],
    "frame": [*each(NODES, depth=3), call(PLAN, depth=3, history=True), call(ROOT, budget=60)],
    "get": _BY_ID,
    "graphs.list": _ONCE,
    "health": _ONCE,
    "history": [*each(NODES), *each(GRAPHS), call(ROOT, limit=1)],
    "impact": _WALKS,
    "intents": [call(), call(ACME), call(graph=SECRET_GRAPH)],
    "lineage": _WALKS,
    "log": [call(), call(limit=3), call(actor=SPY), *(call(graph=graph) for graph in GRAPHS)],
    "query": [
        *each(QUERIES),
        *each(QUERIES[:4], history=True),
        *each(QUERIES[:2], valid_at="2023-01-01"),
        *each(QUERIES[:1], scenario=CONTENT),
        *each(INFERRING, infer=True),
        *each(f'SELECT * {{ ?s gk:search "{words}" }}' for words in WORDS),
        call("SELECT * { entity:acme-inc :ceo ?who }"),
        call("SELECT * { GRAPH ?g { ?s ?p ?o } }", {"g": SECRET_GRAPH}),
    ],
    "recall": _SEARCHES,
    "registry.by_namespace": [*each(("covert", "fact", "entity", "share")), call("covert", history=True)],
    "registry.by_type": each(("quota", SECRET_TYPE, "Plan")),
    "registry.duplicates": [call(), call(history=True)],
    "registry.is_valid_namespace": each(("covert",)),
    "registry.namespaces": _ONCE,
    "registry.resolve": [*each(NODES), *each(NODES, history=True)],
    "run": [call(name, **params) for name, params in _TEMPLATE_RUNS],
    "search": _SEARCHES,
    "shares.audit": [call(), call(SECRET), call(agent=SPY)],
    "shares.list": [call(), call(SECRET), call(agent=SPY, history=True)],
    "sparql.head": each(QUERIES[:4], 10_000, timeout=120),
    "sparql.mixed_scenarios": [call("SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }")],
    "stats": [call(), *each(GRAPHS)],
    "subscribe": [call(after="start", timeout=0, **filters) for filters in FILTERS],
    "subscriptions.list": _ONCE,
    "subscriptions.set_aside": [call(), call("work"), call("covert"), call("cover")],
    "templates.run": [call(name, params) for name, params in _TEMPLATE_RUNS[-3:]],
    "tokens.list": [call(), call(SPY, history=True)],
    "to_rdflib": [call(), call(history=True), *each(GRAPHS)],
    "validate": [call(), call(inference="rdfs"), *each(GRAPHS)],
    "vault.export": [call(OUT), call(OUT, history=True), call(OUT, graph=SECRET_GRAPH)],
    "rules.inferred": each(NODES),
    "why": [call(*triple) for triple in TRIPLES],
    "why_empty": [*_FILTERED, *each(QUERIES[7:9])],
}
# These tell nobody of any record.
SETTINGS = {
    **dict.fromkeys(("agents.list", "contexts.list", "policy.get", "schemas.list", "semantic.status"), _ONCE),
    **dict.fromkeys(("shapes.list", "templates.list"), _ONCE),
    "whoami": _ONCE,
    "entities.get": each(NODES),
    "predicates.list": _ONCE,
    "rules.list": _ONCE,
    "plan": each(_PLANNED),
    "templates.get": each(("everything",)),
}
# A write's result or refusal is an answer too. They run in this order, on the same twins.
WRITES = {
    "add": [
        *each(quota(id, 3) for id in (SECRET, ERASED, SECRET_DOCUMENT, SECRET_ENTITY)),
        call(quota("iri://new/1", 7, sources=[QUOTED, SECRET_DOCUMENT])),
        call(quota("iri://new/2", 7, supersedes=["iri://covert/odd"])),
        call(
            {
                "fact_id": "iri://new/3",
                "semantic_type": "order",
                "payload": {"buyer": {"@id": "iri://entity/covert-firm"}},
            }
        ),
    ],
    "add_many": [call([quota("iri://covert/copy-0", 100), quota("iri://covert/copy-1", 1)], on_error="skip")],
    "relate": [call("iri://covert/odd", "is", "known", fact_id="iri://new/4")],
    "put": [call({"@id": "iri://covert/inside", "status": "mine"})],
    "put_many": [call([{"@id": "iri://entity/berlin", "status": "mine"}], retract=["iri://covert/odd"])],
    **{
        name: each((SECRET_DRAFT, QUOTED, "iri://covert/odd"))
        for name in ("publish", "retract", "reaffirm", "erase")
    },
    "prune": [call("1s"), call("1s", dry_run=True)],
    "forget": [call(SECRET_ENTITY), call(SECRET_ENTITY, dry_run=True)],
    "feedback": [call(QUOTED, "verified"), call(ROOT, "applied", evidence=QUOTED)],
    "intend": [call(id, "mine") for id in (ACME, "iri://covert/located")],
    **{
        name: [call(SECRET_DOCUMENT), call(ACME, graph=SECRET_GRAPH)]
        for name in ("intents.renew", "intents.release")
    },
    "merge_duplicates": [call(dry_run=True), call([ROOT, "iri://covert/copy-2"], dry_run=True)],
    "conflicts.resolve": [call()],
    "conflicts.reopen": each((QUOTED,)),
    "calibrate": [call(), call(graph=SECRET_GRAPH)],
    "registry.register": [call(ACME, "mine"), call(QUOTED, "mine")],
    "registry.unregister": [call(ACME, "covert-layer")],
    "shares.create": [call(QUOTED, "bob"), call(SECRET_DRAFT, "bob")],
    "shares.resolve": each((QUOTED, SECRET)),
    "shares.revoke": each((QUOTED, SECRET)),
    "graphs.revoke": [call(SECRET_GRAPH, "revoked")],
    "graphs.drop": [call(SECRET_GRAPH)],
    "update": [
        call(
            "INSERT { :seen :copy ?o } WHERE { GRAPH ?g { ?s :name ?o } }",
            graph="private",
        ),
        call(f"INSERT {{ :seen :copy ?o }} USING <{SECRET_GRAPH}> WHERE {{ ?s ?p ?o }}", graph="private"),
        call(f"DELETE WHERE {{ GRAPH <{SECRET_GRAPH}> {{ ?s ?p ?o }} }}"),
        call(f"CLEAR SILENT GRAPH <{SECRET_GRAPH}>"),
        call(f"INSERT DATA {{ <{QUOTED}> :copy 1 . <{SECRET_DRAFT}> :copy 1 }}", graph="private"),
    ],
    "load": [call(RDF_FILE, "private")],
    "add_messages": [
        call([{"role": "user", "content": "Is it covert?", "fact_id": "iri://new/turn"}], "covert")
    ],
    "add_text": [call(text="# Covert\n\nIt is known.", name="iri://covert/odd")],
    "add_table": [
        call(TABLE_FILE, SECRET_TYPE, key="id", subject="name", retract_missing=True, dry_run=True),
        call(TABLE_FILE, SECRET_TYPE, subject="name", dry_run=True),
    ],
    "prefixes.add": [call("covert", "https://own.example/")],
    "prefixes.remove": each(("covert", "hidden")),
    "schemas.add": [call(SECRET_TYPE, {"type": "object", "required": ["x"]})],
    "schemas.remove": each(("quota",)),
    "shapes.remove": each(("orders",)),
    "tokens.create": [call(SPY), call(operator=True)],
    "subscriptions.retry": [call("work", SECRET), call("work"), call("covert")],
    "subscriptions.dismiss": [call("work", SECRET), call("work"), call("covert")],
    "subscriptions.remove": each(("covert", "work")),
    "entities.merge": [call("covert-firm", QUOTED, into="iri://entity/new")],
    "entities.accept": each(("acme-corp",)),
    "entities.split": each(("covert-alias",)),
    "predicates.add": [call("located_in", exclusive=True)],
    "predicates.remove": each(("located_in",)),
    **{f"branches.{name}": each((SECRET_BRANCH,)) for name in ("merge", "drop")},
    **{f"branches.{name}": [call(SECRET_BRANCH, "bob")] for name in ("grant", "revoke")},
    "branches.create": [call(f"{SPY}/{SECRET_BRANCH}"), call(SECRET_BRANCH)],
    "rules.add": [call("mine", "CONSTRUCT { ?a :near ?b } WHERE { ?a :within ?b }")],
    "rules.remove": each(("within",)),
    "backup": [call(OUT)],
    "check": _ONCE,
    "semantic.update": _ONCE,
}
# Two equal errors prove nothing, so every call must succeed unless it is listed here.
# These reads look something up by name, and do not find what is hidden.
LOOKUPS = {
    *("about", "branches.diff", "branches.get"),
    "why",
    *("conflicts.get", "conflicts.list", "describe", "explain", "export", "frame", "get", "history"),
    *("conflicts.rivals", "impact", "lineage", "stats", "subscriptions.set_aside", "to_rdflib", "validate"),
}
# "cover" begins every private name but one. Only some outsiders have the subscription "work".
HIDDEN = ("cover", QUOTED, *GRAPHS, "conflict:", "work")
# The error that each call of a write ends with, or None where it succeeds.
REFUSALS = {
    "add": [None] * 5 + [NotFound, Invalid],
    **{name: [NotFound] * 3 for name in ("publish", "retract", "reaffirm")},
    **{name: [NotFound] * 2 for name in ("shares.create", "shares.resolve", "shares.revoke")},
    **{name: [NotFound] for name in ("registry.unregister", "graphs.revoke", "graphs.drop")},
    **{name: [NotFound, None, NotFound] for name in ("subscriptions.retry", "subscriptions.dismiss")},
    **{name: [Denied] for name in ("schemas.add", "schemas.remove", "shapes.remove")},
    **{name: [Denied] for name in ("conflicts.resolve", "backup", "check")},
    **{name: [Invalid] for name in ("conflicts.reopen", "semantic.update")},
    **{name: [NotFound] * 2 for name in ("intents.renew", "intents.release")},
    **{name: [Denied] for name in ("entities.split", "predicates.add", "predicates.remove")},
    **{name: [Denied] for name in ("rules.add", "rules.remove")},
    "entities.accept": [NotFound],
    **{f"branches.{name}": [NotFound] for name in ("merge", "drop", "grant", "revoke")},
    "branches.create": [NotFound, None],
    "prefixes.remove": [None, NotFound],
    "erase": [Denied] * 3,
    "forget": [Denied] * 2,
    "prune": [Denied] * 2,
    "feedback": [NotFound, None],
    "merge_duplicates": [None, NotFound],
    "calibrate": [Denied] * 2,
    "tokens.create": [Denied] * 2,
    "subscriptions.remove": [NotFound, None],
}
# An arbiter may settle conflicts, and this one has no subscription.
ARBITERS_REFUSALS = REFUSALS | {
    "conflicts.resolve": [None],
    "entities.split": [NotFound],
    "calibrate": [None, NotFound],
    **{name: [NotFound] * 3 for name in ("subscriptions.retry", "subscriptions.dismiss")},
    "subscriptions.remove": [NotFound] * 2,
}
# They take only what the caller gives, and hand back only that. Or they are no question at all.
UNASKED = {
    *("agent", "aio", "as_agent", "at", "branch", "close", "is_replica", "now", "path", "refresh"),
    *("sparql.bind", "templates.bind", "tokens.identify"),
    # Every query of the server goes through it: see test_server_leaks.py.
    "sparql.serialize",
    # Every action of the browser goes through it: see test_browser_leaks.py.
    "review",
    *("agents.add", "contexts.add", "contexts.remove", "policy.set", "semantic.disable", "semantic.enable"),
    *("shapes.add", "templates.add", "templates.remove", "graphs.grant", "vault.load", "tokens.revoke"),
}


def _flags(filters):
    for name, value in filters.items():
        text = "=".join(map(str, *value.items())) if name == "where" else value
        yield from ["--" + name.replace("_", "-"), *([] if value is True else [text])]


def _words(values, *more):
    return [[value, *more] for value in values]


_PLAIN = [[]]
_FLAGS = [list(_flags(filters)) for filters in FILTERS]
_IN_GRAPHS = [[], *(["--graph", graph] for graph in GRAPHS)]
_TEXTS = [*_words(WORDS), *(["calls", *flags] for flags in _FLAGS[5:])]

# Each is run as it stands, and with --json.
COMMANDS = {
    "about": _words(NODES, "--hops", 2),
    "entities similar": [[], [SECRET_ENTITY + "-GmbH"]],
    "believe": [["quota", "limit"], ["quota", "topsecre"], ["covert_typo", "limit"]],
    "branches diff": [[SECRET_BRANCH]],
    "branches get": [[SECRET_BRANCH]],
    "branches list": _PLAIN,
    "conflicts list": _PLAIN,
    "conflicts get": [],
    "describe": _words(NODES),
    "duplicates list": [[], ["--near"], ["--type", "covert_typo"]],
    "entities proposals": _PLAIN,
    "explain": _words(IDS),
    "export": [
        ["--format", "nq"],
        [OUT, "--format", "trig", "--history"],
        [OUT, "--format", "nt", "--graph", SECRET_GRAPH],
    ],
    "find": _FLAGS,
    "count": _FLAGS,
    "frame": _words(NODES, "--depth", 3),
    "get": _words(IDS),
    "graphs list": _PLAIN,
    "prefixes list": _PLAIN,
    "health": [
        [],
        *(["--offenders", name] for name in ("duplicates", "contradictions", "isolated", "missing")),
        ["--check", "missing_sources"],
    ],
    "history": _words(NODES),
    "impact": _words(IDS),
    "intents list": _IN_GRAPHS,
    "lineage": _words(IDS),
    "log": _IN_GRAPHS,
    "query": [*_words(QUERIES), *_words(INFERRING[-2:], "--infer")],
    "recall": _TEXTS,
    "registry by-namespace": _words(("covert", "cover", "fact")),
    "registry by-type": _words(("quota", SECRET_TYPE, "covert_typo")),
    "registry duplicates": _PLAIN,
    "registry namespaces": _PLAIN,
    "registry resolve": _words(NODES),
    "run": [
        ["--list"],
        *([name, *(f"{key}={value}" for key, value in params.items())] for name, params in _TEMPLATE_RUNS),
    ],
    "search": _TEXTS,
    "shares audit": [[], ["--iri", SECRET]],
    "shares list": [[], ["--with", SPY]],
    "stats": [*_IN_GRAPHS, ["--all"]],
    "subscriptions list": _PLAIN,
    "subscriptions set-aside": [[], ["work"], ["covert"]],
    "table": [["quota"], [SECRET_TYPE]],
    "tokens list": [[], [SPY, "--history"]],
    "validate": _IN_GRAPHS[:2],
    "vault export": [[OUT], [OUT, "--graph", "covert-team"]],
    "watch": [["--after", "start", "--timeout", 0, *flags] for flags in _FLAGS],
    "rules inferred": _words(NODES[-4:]),
    "why": [list(triple) for triple in TRIPLES],
}
SETTING_COMMANDS = {
    **dict.fromkeys(
        ("agents list", "contexts list", "policy get", "schemas list", "semantic status"), _PLAIN
    ),
    **dict.fromkeys(("shapes list", "templates list"), _PLAIN),
    "entities get": _words(NODES),
    "predicates list": _PLAIN,
    "rules list": _PLAIN,
    "plan": _words(_PLANNED),
    "templates get": [["everything"]],
}
# The commands that bear another name than the method in WRITES or UNASKED that they call.
ALIASES = {
    "duplicates merge": "merge_duplicates",
    "intents add": "intend",
    # They refuse an agent.
    **dict.fromkeys(("bus", "cluster join", "cluster leave", "cluster status"), "backup"),
    # They act as agents themselves.
    **dict.fromkeys(("demo", "mcp", "serve"), "as_agent"),
}
