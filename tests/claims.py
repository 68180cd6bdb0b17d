"""Facts that give an API's limit, for the tests of conflicts, belief and health."""

EXCLUSIVE = {"type": "object", "x-exclusive": ["limit"]}
_CONTEXT = ("valid_from", "valid_to", "geo_scope", "scenario")


def limit(value, by=None, kind=None, *, subject="api", sources=(), payload=None, **more):
    context = {key: more.pop(key) for key in _CONTEXT if key in more}
    return {
        "semantic_type": "rate",
        "subject": subject,
        "payload": {"limit": value, **(payload or {})},
        "provenance": {"producer_agent_id": by, "source_kind": kind, "source_fact_ids": list(sources)},
        "context": context,
        **more,
    }


def remark(by=None, **more):
    return {"semantic_type": "remark", "payload": {}, "provenance": {"producer_agent_id": by}, **more}
