"""Bearer tokens: each lets one agent, or the operator, use the server for a time."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from graphknow.caller import Caller
from graphknow.errors import Invalid, NotFound
from graphknow.features.intents.intents import deadline
from graphknow.model.iri import IRI, acting_agent
from graphknow.model.results.bearer import Token
from graphknow.model.times import format_time, parse_duration, to_datetime
from graphknow.store.events import Description, Event, Logged, event
from graphknow.store.transaction import Transaction
from graphknow.store.view import View

_STATE = "CASE WHEN revoked <= ?1 THEN 'revoked' WHEN expires <= ?2 THEN 'expired' ELSE 'active' END"
_PREFIX = "gk_"


@dataclass(frozen=True, kw_only=True)
class _TokenEvent(Event):
    """`token` is its id. `agent` is None for the operator."""

    token: str
    agent: str | None

    def is_shown(self, view: View, at: Logged[Event]) -> bool:
        return self.agent == view.agent


@event("tokens.created")
class TokenCreated(_TokenEvent):
    SQL = ("INSERT INTO tokens VALUES (:hash, :token, :agent, :time, :expires, :seq, NULL)",)
    hash: str
    time: int
    expires: int

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        details = {"agent": self.agent, "expires": format_time(self.expires)}
        yield Description("created the token", self.token, None, details)


@event("tokens.revoked")
class TokenRevoked(_TokenEvent):
    SQL = ("UPDATE tokens SET revoked = :seq WHERE id = :token",)

    def describe(self, view: View, at: Logged[Event]) -> Iterator[Description]:
        yield Description("revoked the token", self.token, None, {"agent": self.agent})


def _matching(view: View, condition: str, value: str | None) -> list[Token]:
    rows = view.db.execute(
        f"SELECT id, agent, created, expires, {_STATE} FROM tokens "
        f"WHERE seq <= ?1 AND {condition} ORDER BY seq",
        (view.seq, view.now, value),
    )
    return [
        Token(id, agent and IRI(agent), to_datetime(created), to_datetime(expires), state)
        for id, agent, created, expires, state in rows
    ]


def _one(view: View, column: str, value: str) -> Token | None:
    return next(iter(_matching(view, f"{column} = ?3", value)), None)


def _hash(secret: str) -> str:
    """A secret has 256 random bits, so a hash without salt or stretching keeps it safe."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def create(caller: Caller, agent: object, ttl: object, operator: object) -> Token:
    if not isinstance(operator, bool) or operator == (agent is not None):
        raise Invalid("agent: name the agent that the token is for, or else pass operator=True (--operator).")
    iri, length = None if operator else acting_agent(agent), parse_duration(ttl, "ttl")
    id, secret = secrets.token_hex(8), _PREFIX + secrets.token_hex(32)

    def decide(tx: Transaction) -> Token:
        # An agent that could make its own would never have to let one expire.
        tx.access.require_operator("create a token")
        expires = deadline(tx.now, length)
        tx.append([TokenCreated(token=id, hash=_hash(secret), agent=iri, time=tx.now, expires=expires)])
        return Token(id, iri, to_datetime(tx.now), to_datetime(expires), "active", secret)

    return caller.write(decide)


def listed(caller: Caller, agent: object, history: bool) -> list[Token]:
    wanted = None if agent is None else acting_agent(agent)
    with caller.read() as view:
        found = _matching(view, "(?3 IS NULL OR agent = ?3)", caller.agent or wanted)
    return [each for each in found if wanted in (None, each.agent) and (history or each.state == "active")]


def revoke(caller: Caller, given: object) -> Token:
    # No message quotes it: it may be a secret.
    name = given.id if isinstance(given, Token) else given
    if not isinstance(name, str) or not name.isascii():
        raise Invalid("id: expected a token, or its id. See `graphknow tokens list`.")
    key = name.strip()

    def decide(tx: Transaction) -> Token:
        token = _one(tx, "hash", _hash(key)) if key.startswith(_PREFIX) else _one(tx, "id", key)
        if token is None or tx.agent not in (None, token.agent):
            raise NotFound("id: there is no such token. See `graphknow tokens list`.")
        if token.state != "revoked":
            tx.append([TokenRevoked(token=token.id, agent=token.agent)])
        return replace(token, state="revoked")

    return caller.write(decide)


def identify(caller: Caller, secret: str) -> Token | None:
    """The token with this secret, active or not."""
    with caller.read() as view:
        view.access.require_operator("check tokens, as a server does")
        return _one(view, "hash", _hash(secret))
