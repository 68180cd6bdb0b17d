"""Short ways to write the facts that the tests of provenance and duplicates need."""

PREFIX = "iri://f/"


def iri(name):
    return f"{PREFIX}{name}"


def fact(name, *sources, payload=None, **fields):
    links = {key: [iri(each) for each in fields.pop(key)] for key in LINKS if key in fields}
    return {
        "fact_id": iri(name),
        "semantic_type": "note",
        "payload": {"name": str(name)} if payload is None else payload,
        "provenance": {"source_fact_ids": [iri(source) for source in sources]},
        **links,
        **fields,
    }


LINKS = ("supersedes", "supports", "refutes", "refines")


def names(ids):
    return [id.removeprefix(PREFIX) for id in ids]


def depths(trace):
    return {node.id.removeprefix(PREFIX): node.depth for node in trace.nodes}
