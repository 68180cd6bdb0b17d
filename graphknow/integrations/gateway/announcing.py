"""Publishes each change in the common graph on the subject of its type."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from graphknow.integrations.gateway.inbox import TOKEN_LENGTH
from graphknow.ledger.cluster.broker import Broker
from graphknow.model import jsontext
from graphknow.model.context import TYPE
from graphknow.model.iri import COMMON_GRAPH

if TYPE_CHECKING:
    from nats.aio.client import Client

    from graphknow import KnowledgeGraph
    from graphknow.model.results.change import Change

# It holds no grant, so what it hears is what every agent may know.
_AGENT = "graphknow-bus"
_ALWAYS = 2**30
_NOT_IN_TOKEN = re.compile(r"[.*>\s]")


def type_token(type: str | None) -> str:
    """A short name as it is; in any other, the characters that a subject reserves are percent-encoded."""
    name = (type or "").removeprefix(TYPE) or "untyped"
    return _NOT_IN_TOKEN.sub(lambda match: f"%{ord(match[0]):02X}", name)[:TOKEN_LENGTH]


class Announcer:
    def __init__(self, kg: KnowledgeGraph, broker: Broker) -> None:
        self._broker = broker
        name = f"bus/{broker.address.name}"
        self.changes = kg.as_agent(_AGENT).subscribe(graph=COMMON_GRAPH, name=name, attempts=_ALWAYS)
        self._in_hand: Change | None = None

    def step(self) -> None:
        """Waits for a change and announces it. One that fails is taken up again by the next step."""
        change = self._in_hand = self._in_hand or self.changes.poll(None)
        if change:
            self._broker.run(self._announce(change))
            self._in_hand = None
            self.changes.done()

    async def _announce(self, change: Change) -> None:
        subject = self._broker.address.subject("facts", type_token(change.fact.type))
        content = {
            key: value for key, value in change.to_json().items() if key not in ("position", "attempt")
        }

        async def publish(client: Client, seconds: float) -> None:
            data = jsontext.dumps(content)
            if len(data) > client.max_payload:
                data = jsontext.dumps({**content, "fact": None})
            await client.publish(subject, data)
            await client.flush(seconds)  # type: ignore[arg-type]

        await self._broker.persist(publish)

    def close(self) -> None:
        # Unlike `close`, this does not count a change in hand as a failed attempt.
        self.changes.__exit__(None, None, None)
