"""One JetStream stream: making it, and reading and writing its messages."""

from __future__ import annotations

from base64 import b64decode
from typing import Any, NamedTuple

from graphknow.cluster.broker import Broker, Reply, error_code, gather
from graphknow.errors import StoreError

_NO_MESSAGE = 10037
_NO_SEQUENCE = 10043
_NOT_DELETED = 10057
_NAME_IN_USE = 10058
_NO_STREAM = 10059
# The second is for a sequence that is still on its way through a newer server.
_WRONG_LAST_SEQUENCE = (10071, 10164)
_NOT_CLUSTERED = 10074

# How much is asked for, or sent, without waiting for an answer.
WINDOW_MESSAGES = 128
WINDOW_BYTES = 4 * 2**20

_REPLICAS = 3
UNLIMITED = {
    "retention": "limits",
    "storage": "file",
    "max_age": 0,
    "max_bytes": -1,
    "max_msgs": -1,
    "max_msgs_per_subject": -1,
}


class Message(NamedTuple):
    position: int
    data: bytes
    subject: str = ""
    # When the broker got it, in ISO 8601.
    time: str = ""
    # As they were sent: a line for each.
    headers: bytes = b""

    def header(self, name: str) -> str | None:
        fields = (line.partition(":") for line in self.headers.decode(errors="replace").split("\r\n"))
        return next((value.strip() for key, _, value in fields if key == name), None)


class Stream:
    """A message's `position` is its sequence number in the stream, as opposed to an event's `seq`."""

    def __init__(self, broker: Broker, purpose: str) -> None:
        self._broker = broker
        self.name = broker.address.stream(purpose)

    async def info(self) -> Reply | None:
        reply = await self._broker.api(f"STREAM.INFO.{self.name}", {}, _NO_STREAM)
        return None if error_code(reply) else reply

    async def create(self, **settings: Any) -> None:
        """Unless it exists. On a cluster it has three replicas, if the address does not say otherwise."""
        if await self.info():
            return
        asked = self._broker.address.replicas
        config = {"name": self.name, **UNLIMITED, "discard": "new", **settings}
        for replicas in [asked] if asked else [_REPLICAS, 1]:
            expected = (_NAME_IN_USE,) if asked else (_NAME_IN_USE, _NOT_CLUSTERED)
            call = f"STREAM.CREATE.{self.name}"
            reply = await self._broker.api(call, {**config, "num_replicas": replicas}, *expected)
            if error_code(reply) != _NOT_CLUSTERED:
                return

    async def _existing(self, call: str, request: object, *expected: int) -> Reply:
        reply = await self._broker.api(f"STREAM.{call}.{self.name}", request, _NO_STREAM, *expected)
        if error_code(reply) == _NO_STREAM:
            raise StoreError(
                f"{self._broker.address}: the broker has no stream {self.name}. Check the address. If the "
                "stream is lost, run `graphknow cluster leave` on the newest replica, and join a new one."
            )
        return reply

    async def update(self, config: Reply, **settings: Any) -> None:
        """Changes those of the `settings` that differ from its present `config`."""
        if config | settings != config:
            await self._existing("UPDATE", config | settings)

    async def require_unlimited(self) -> None:
        config = (await self._existing("INFO", {}))["config"]
        for setting, value in UNLIMITED.items():
            if config.get(setting, value) != value:
                raise StoreError(
                    f"{self._broker.address}: the stream {self.name} has {setting} {config[setting]}, and "
                    f"would lose events. Set it to {value}, or choose another name."
                )

    async def span(self) -> range:
        """From the first message that is left to the last that there has been."""
        state = (await self._existing("INFO", {}))["state"]
        return range(
            state["first_seq"] if state["messages"] else state["last_seq"] + 1, state["last_seq"] + 1
        )

    async def subjects(self) -> dict[str, int]:
        """How many messages each subject has."""
        found: dict[str, int] = {}
        offset = 0
        while True:
            reply = await self._existing("INFO", {"subjects_filter": ">", "offset": offset})
            page = reply["state"].get("subjects") or {}
            found |= page
            if not page or offset + len(page) >= reply.get("total", 0):
                return found
            # Pages overlap, since a subject that is deleted meanwhile shifts the later ones forward.
            offset += max(1, len(page) * 9 // 10)

    async def _get(self, **request: object) -> Message | None:
        message = (await self._existing("MSG.GET", request, _NO_MESSAGE)).get("message")
        if message is None:
            return None
        data, headers = (b64decode(message.get(key, "")) for key in ("data", "hdrs"))
        return Message(message["seq"], data, message["subject"], message["time"], headers)

    async def at(self, position: int) -> Message | None:
        return await self._get(seq=position)

    async def read(self, positions: range) -> list[Message]:
        """The first of the messages at these positions, about as many as fill one window."""
        # A message's size is unknown until it has come, so each one on its way counts as the largest.
        step = max(1, WINDOW_BYTES // await self._broker.message_limit())
        found: list[Message] = []
        for start in range(0, len(positions), step):
            found += filter(None, await gather(map(self.at, positions[start : start + step])))
            if len(found) >= WINDOW_MESSAGES or sum(len(each.data) for each in found) >= WINDOW_BYTES:
                break
        return found

    async def last(self, subject: str) -> Message | None:
        return await self._get(last_by_subj=subject)

    async def first(self, subject: str) -> Message | None:
        return await self._get(seq=1, next_by_subj=subject)

    async def append(self, subject: str, data: bytes, after: int | None = None) -> int | None:
        """The new message's position. None if the stream does not end at `after`."""
        headers = None if after is None else {"Nats-Expected-Last-Sequence": str(after)}
        reply = self._broker.checked(
            await self._broker.request(subject, data, headers), *_WRONG_LAST_SEQUENCE
        )
        return None if error_code(reply) else int(reply["seq"])

    async def delete(self, position: int) -> None:
        """Has the servers overwrite the message on disk."""
        reply = await self._existing("MSG.DELETE", {"seq": position}, _NO_MESSAGE, _NO_SEQUENCE, _NOT_DELETED)
        if error_code(reply) and await self.at(position):
            self._broker.checked(reply)
