"""Reads and changes the store's policy."""

from __future__ import annotations

from operator import attrgetter

from graphknow.caller import Caller
from graphknow.model import jsontext
from graphknow.model.policy import Policy
from graphknow.store.events.rules import RuleSet
from graphknow.store.transaction import Transaction

# These bear on the triples of every record, so a change to one has the graph built afresh.
_IN_THE_GRAPH = attrgetter("decay", "decay_days", "no_decay", "confirmed_at")


def get(caller: Caller) -> Policy:
    with caller.read() as view:
        return view.policy


def change(caller: Caller, *changes: object) -> Policy:
    return caller.write(lambda tx: _change(tx, *changes))


def _change(tx: Transaction, *changes: object) -> Policy:
    tx.access.require_operator("change the policy")
    policy = tx.policy.changed(*changes)
    if policy != tx.policy:
        body = jsontext.capture(policy.to_json())[1]
        keeps_graph = _IN_THE_GRAPH(policy) == _IN_THE_GRAPH(tx.policy)
        tx.append([RuleSet(kind="policy", key="policy", keeps_graph=keeps_graph, body=body)])
    return policy


def turn_inference_on(tx: Transaction) -> str | None:
    """What to tell the caller, unless it was on already."""
    if tx.policy.infer:
        return None
    _change(tx, {"infer": True})
    return "Inference is now on by default. Pass infer=False (--no-infer) for the stored triples alone."
