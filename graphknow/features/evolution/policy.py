"""Reads and changes the store's policy."""

from __future__ import annotations

from graphknow.features.engine import Caller
from graphknow.ledger.events import Event
from graphknow.ledger.transaction import Transaction
from graphknow.model import jsontext
from graphknow.model.policy import Policy


def get(caller: Caller) -> Policy:
    with caller.read() as view:
        return view.policy


def change(caller: Caller, *changes: object) -> Policy:
    def decide(tx: Transaction) -> Policy:
        tx.access.require_operator("change the policy")
        policy = tx.policy.changed(*changes)
        if policy != tx.policy:
            body = jsontext.capture(policy.to_json())[1]
            tx.append([Event("rules.set", {"kind": "policy", "key": "policy"}, body)])
        return policy

    return caller.write(decide)
