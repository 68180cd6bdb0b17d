"""What has to be in the store before an operation can be timed. Each gives that operation's arguments."""

from itertools import pairwise

from harness import fact_id

from suite.data import RDF_GRAPH, turtle

TEMPLATE = "# The units of a fact.\n# @param id iri The fact.\nSELECT ?n { ?id gk:payload/:units ?n }"


def schema(w):
    return {"type": w.name(), "schema": {"type": "object", "required": ["name"]}}


def shapes(w):
    name = w.name()
    text = f"""@prefix sh: <http://www.w3.org/ns/shacl#> .
        <urn:example:{name}> a sh:NodeShape ; sh:targetClass <urn:graphknow:type:{name}> ;
            sh:property [ sh:path <urn:graphknow:core:subject> ; sh:minCount 1 ] ."""
    return {"text": text, "name": name}


def context(w):
    return {"url": f"https://example.org/{w.name()}", "path": {"@context": {"name": "urn:example:name"}}}


def template(w):
    return {"text": TEMPLATE, "name": w.name()}


def policy(w):
    return {"changes": {"half_life_days": w.kg.policy.get().half_life_days + 1}}


def location(w):
    return {"iri": f"iri://file/{w.name()}", "storage_layer": "s3"}


def grant(w):
    return {"graph": f"graph:{w.name()}", "agent": "agent-2"}


def alias(w):
    return {"names": [w.name()], "into": w.name()}


def merged(w, handle=None):
    """An agent's handle only proposes."""
    (handle or w.kg).entities.merge(name := w.name(), into=w.name())
    return {"name": name}


def predicate(w):
    return {"name": w.name(), "exclusive": True}


def rule(w):
    name = w.name()
    return {"name": name, "construct": f"CONSTRUCT {{ ?a <urn:rule:{name}> ?b }} WHERE {{ ?b <urn:p> ?a }}"}


def done(call, arguments, *keys, **renamed):
    """Makes the call, and gives those of its arguments that undoing it takes."""
    call(**arguments)
    return {key: arguments[key] for key in keys} | {new: arguments[old] for new, old in renamed.items()}


def tainted(w):
    source = w.added()
    derived = w.added(provenance={"source_fact_ids": [source]})
    w.worker.retract(source)
    return {"id": derived}


def twins(w):
    fact = w.new_fact()
    return {"ids": [w.worker.add(fact).id for _ in range(2)]}


def conflict(w, *, resolved=False):
    subject = w.name()
    ids = [w.added(semantic_type="limit", subject=subject, payload={"limit": n}) for n in (1, 2)]
    (found,) = w.kg.conflicts.list(fact=ids[0])
    if resolved:
        w.kg.conflicts.resolve(found.id, ids[0])
    return {"id": found.id, "winner": ids[0]}


def borrowed(w):
    lender = w.kg.as_agent("agent-2")
    return lender.shares.create(lender.add(w.new_fact(), "private").id, w.worker.agent).id


def lent(w):
    return {"iri": w.worker.add(w.new_fact(), "private").id, "to": "agent-2"}


def intent(w):
    return {"iri": w.worker.intend(f"iri://entity/{w.name()}", "Counting").iri}


def one_change(w):
    with w.worker.subscribe() as changes:
        position = changes.position
    w.added()
    return {"after": position, "timeout": 0}


def set_aside(w):
    name = w.name()
    with w.worker.subscribe(name=name, attempts=1) as changes:
        w.added()
        changes.poll()
        changes.fail("It could not be handled.")
    return {"name": name}


def rdf_file(w):
    return w.file(turtle(w.name() for _ in range(30)), ".ttl")


def table_file(w):
    rows = "".join(f"{w.name()},{units}\n" for units in range(100))
    return {"source": w.file("item,units\n" + rows, ".csv"), "type": "row"}


def loaded_graph(w):
    graph = f"graph:{w.name()}"
    w.kg.load(rdf_file(w), graph)
    return {"graph": graph}


def update(w):
    product = f"<iri://product/{w.number(0)}>"
    where = f"{product} <urn:example:code> ?old"
    sparql = (
        f'DELETE {{ {where} }} INSERT {{ {product} <urn:example:code> "{w.name()}" }} WHERE {{ {where} }}'
    )
    return {"sparql": sparql, "graph": RDF_GRAPH}


def vault(w):
    folder = w.folder / w.name()
    folder.mkdir()
    for name, other in pairwise(w.name() for _ in range(11)):
        (folder / f"{name}.md").write_text(f"# 笔记\nSee [[{other}]].\n", encoding="utf-8")
    return {"dir": folder}


def point_query(w):
    return {"sparql": f"SELECT ?n {{ <{fact_id(w.number())}> gk:payload/:units ?n }}"}


def query_after_write(w):
    return {"sparql": f"SELECT ?name {{ <{w.added()}> gk:payload/:name ?name }}"}
