"""Small builders and probes that the tests of facts share."""

from pathlib import Path

DESIGN_FACT = {
    "fact_id": "urn:uuid:0b6f1c1e-52d7-4c55-9d0e-3f1a7c9b2e41",
    "semantic_type": "https://schema.example.org/demand_forecast",
    "payload_schema": "https://schema.example.org/schemas/demand_forecast_v1.json",
    "subject": "iri://entity/warehouse-7",
    "payload": {"quarter": "2027-Q1", "units": 48000, "growth": 0.15},
    "provenance": {
        "producer_agent_id": "forecaster",
        "source_fact_ids": ["urn:uuid:5d1f0c5e-0a57-4a55-8d0e-3f1a7c9b2e42"],
        "source_kind": "measurement",
    },
    "timestamp": "2027-01-04T10:00:00Z",
    "confidence": 0.88,
    "ttl": 86400,
    "context": {
        "valid_from": "2027-01-01T00:00:00Z",
        "valid_to": "2027-03-31T23:59:59Z",
        "geo_scope": ["China", "Japan"],
        "scenario": "baseline",
        "assumptions": ["no new tariffs"],
    },
    "tags": ["planning"],
    "supersedes": [],
    "supports": [],
    "refutes": [],
    "refines": [],
}


def fact(name=None, *sources, payload=None, **fields):
    """A note whose id is `iri(name)`, derived from the facts with the other names."""
    made = {"semantic_type": "note", "payload": {"name": name} if payload is None else payload, **fields}
    if name is not None:
        made["fact_id"] = iri(name)
    if sources:
        made["provenance"] = {"source_fact_ids": [iri(source) for source in sources]}
    return made


def iri(name):
    return f"iri://fact/{name}"


def names(found):
    return [each.id.rpartition("/")[2] for each in found]


def in_graph(kg, pattern="?f a gk:Fact", **options):
    """The names of the facts that SPARQL finds, sorted, with repeats."""
    return sorted(row["f"].rpartition("/")[2] for row in kg.query(f"SELECT ?f {{ {pattern} }}", **options))


def count(kg, **options):
    return kg.query("SELECT (COUNT(*) AS ?n) { ?f a gk:Fact }", **options)[0]["n"]


def files_holding(folder, text):
    return [file for file in Path(folder).rglob("*") if file.is_file() and text.encode() in file.read_bytes()]
