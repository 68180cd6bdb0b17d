"""Facts wait in a stream until they are stored, or have gone to their sender's dead letters."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from graphknow.errors import Conflict, GraphknowError, Invalid, StoreError
from graphknow.ledger.cluster.background import together
from graphknow.ledger.cluster.broker import Broker
from graphknow.ledger.cluster.log import WINDOW_MESSAGES
from graphknow.ledger.cluster.streams import Message, Stream
from graphknow.model import jsontext

if TYPE_CHECKING:
    from graphknow import KnowledgeGraph

_DEAD_LETTER_NANOSECONDS = 7 * 24 * 3600 * 10**9
_LOOK_SECONDS = 5
# How much of a name goes into a subject: a server hangs up on a line of over 4 KiB.
TOKEN_LENGTH = 256
# JSON may take this many bytes for one character.
_ESCAPED = 6


def _fact(message: Message) -> object:
    """Or the error that stands for it."""
    try:
        fact = jsontext.parse(message.data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return Invalid("the message is not UTF-8. Publish one fact as JSON.")
    except GraphknowError as error:
        return error
    if isinstance(fact, dict) and not fact.get("fact_id") and not fact.get("timestamp"):
        # Its id then follows from its content, so taking the message a second time adds nothing.
        fact["timestamp"] = message.time
    return fact


class Inbox:
    """It reads by position and deletes, since an acknowledged message would stay on the servers' disks."""

    def __init__(self, kg: KnowledgeGraph, broker: Broker, store: str, report: Callable[[str], None]) -> None:
        self._kg = kg
        self._broker = broker
        self._report = report
        self._waiting, self._dead = Stream(broker, "inbox"), Stream(broker, "dead")
        self._prefix = broker.address.subject("in", "")
        self._arrived = threading.Event()
        broker.on_loss.append(self.wake)
        broker.run(self._open(f"Facts on their way to the graphknow store {store}"))

    async def _open(self, description: str) -> None:
        address = self._broker.address
        subjects, notices = address.subject("in", ">"), address.subject("received", ">")
        await self._dead.create(subjects=[address.subject("dead", ">")], max_age=_DEAD_LETTER_NANOSECONDS)
        await self._waiting.create(
            subjects=[subjects],
            description=description,
            republish={"src": subjects, "dest": notices, "headers_only": True},
        )
        info = await self._waiting.info()
        if info and info["config"].get("description") != description:
            raise Conflict(
                f"{address} is the bus of another store. Check --store, choose another name, "
                f"or delete the stream {self._waiting.name}."
            )
        await self._broker.subscribe(notices, lambda notice: self.wake())

    def wake(self) -> None:
        self._arrived.set()

    def step(self) -> None:
        """Takes the oldest messages, or waits for one."""
        run = self._broker.run
        positions = run(self._waiting.span())[:WINDOW_MESSAGES]
        if not positions:
            self._arrived.wait(_LOOK_SECONDS)
            self._arrived.clear()
            return
        found = [message for message in run(together(map(self._waiting.at, positions))) if message]
        for subject, group in groupby(found, attrgetter("subject")):
            agent = subject.removeprefix(self._prefix)
            for message, cause in self._store(agent, list(group)):
                run(self._refuse(agent, message, cause))
        if found:
            run(together(self._waiting.delete(message.position) for message in found))

    def _store(self, agent: str, messages: list[Message]) -> Iterator[tuple[Message, str]]:
        """Yields those that were refused, with the cause."""
        try:
            outcome = self._kg.as_agent(agent).add_many(map(_fact, messages), on_error="skip")
        except StoreError:
            raise
        except GraphknowError as error:
            # An intent, for one, stops a whole batch.
            if len(messages) == 1:
                yield messages[0], error.cause
            else:
                for message in messages:
                    yield from self._store(agent, [message])
        else:
            yield from ((messages[position], cause) for position, cause in outcome.rejected)

    async def _refuse(self, agent: str, message: Message, cause: str) -> None:
        room = await self._broker.message_limit() // (4 * _ESCAPED)
        text, agent = message.data.decode(errors="replace"), agent[:TOKEN_LENGTH].rstrip(".")
        letter = {"agent": agent, "reason": cause[:room], "received": message.time, "message": text}
        if len(data := jsontext.dumps(letter)) > 3 * room * _ESCAPED:
            data = jsontext.dumps({**letter, "message": text[:room], "truncated": True})
        # The broker drops a second copy, from another gateway or after a crash.
        once = {"Nats-Msg-Id": f"{message.position} {message.time}"}
        self._broker.checked(await self._broker.ask(self._broker.address.subject("dead", agent), data, once))
        self._report(f"Refused a fact from {agent}: {cause}")
