"""What the tests of subscriptions share."""

PREFIX = "iri://fact/"


def stock(name, units=1, sources=(), **more):
    provenance = {"source_fact_ids": [PREFIX + source for source in sources]}
    made = {"fact_id": PREFIX + name, "semantic_type": "stock", "payload": {"units": units}}
    return {**made, "provenance": provenance, **more}


def brief(change):
    return f"{change.kind} {change.id.removeprefix(PREFIX)}"


def pending(changes):
    """All that a subscription has now, as ["added a", ...]."""
    return [brief(change) for change in iter(changes.poll, None)]
