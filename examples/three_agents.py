"""Three agents research, check and plan together. They share nothing but the store.

Plain functions stand where a real team would call a model or a tool.

    python examples/three_agents.py
"""

import graphknow

RECORDS_TO_IMPORT = 6000
# What the researcher reads: where, the calls a minute that it claims, and how far to trust it.
READING = [("https://example.org/blog/orders-api", 1000, 0.6), ("https://example.org/docs/limits", 100, 0.8)]


def measure_limit():
    return 100


def research(kg):
    for url, calls, confidence in READING:
        kg.add(
            {
                "semantic_type": "rate_limit",
                "subject": "orders-api",
                "payload": {
                    "calls_a_minute": calls,
                    "text": f"The orders API allows {calls} calls a minute.",
                },
                "provenance": {"source_fact_ids": [url]},
                "confidence": confidence,
            }
        )
        print(f"researcher: {url} says {calls} calls a minute")


def check(kg):
    for change in kg.subscribe(type="rate_limit", name="checks", after="start", timeout=0):
        if change.kind == "added":
            claimed, measured = change.fact.payload["calls_a_minute"], measure_limit()
            verdict = "verified" if claimed == measured else "failed"
            given = kg.feedback(change.id, verdict, note=f"Measured {measured}.")
            print(f"checker: {claimed} {verdict}, confidence {given.before:g} -> {given.confidence:g}")


def plan(kg):
    (belief,) = kg.believe("rate_limit", "calls_a_minute", subject="orders-api")
    minutes = RECORDS_TO_IMPORT // belief.value
    made = kg.put(
        {
            "@id": "iri://plan/import",
            "@type": "Plan",
            "objective": f"Import {RECORDS_TO_IMPORT} orders in {minutes} minutes",
            "prov:wasDerivedFrom": [
                {"@id": each.id} for each in belief.evidence if each.value == belief.value
            ],
        }
    )
    print(f"planner: {made.document['objective']}")
    print("planner: it rests on", [node.id for node in kg.lineage(made.id).nodes if node.depth == 2])
    print("\nFor a prompt, the planner would recall:")
    print(kg.recall("How many calls does the orders API allow?", budget=300))


if __name__ == "__main__":
    with graphknow.open() as store:
        # One subject has one limit, so two different claims are a conflict.
        store.schemas.add("rate_limit", {"required": ["calls_a_minute"], "x-exclusive": ["calls_a_minute"]})
        research(store.as_agent("researcher"))
        check(store.as_agent("checker"))
        plan(store.as_agent("planner"))
